//! Templates, held against the regex crate.

use fastrand::Rng;
use regex::Regex;
use tracemon_random_tests::templates::templates;

use crate::Monitor;

const LINES: usize = 1500;

/// A captured text as a report shows the field.
fn shown(ty: &str, text: &str) -> String {
    match ty {
        "int" => text.parse::<i64>().expect("digits").to_string(),
        "str" => text.into(),
        _ => text.to_lowercase(),
    }
}

#[test]
fn a_line_is_the_first_event_whose_regular_expression_matches() {
    let (mut matched, mut all) = (0, 0);
    for (seed, monitor) in Monitor::random("templates") {
        let (mut rng, templates) = (Rng::with_seed(seed), templates(seed));
        let regexes: Vec<Regex> =
            templates.iter().map(|template| Regex::new(&template.regex()).expect("a regex")).collect();
        let lines: Vec<String> = (0..LINES).map(|_| templates[rng.usize(..templates.len())].line(&mut rng)).collect();
        let mut found = monitor.check(&[lines.join("\n").as_bytes()], false, &[]).violations.into_iter().peekable();
        for (line, number) in lines.iter().zip(1..) {
            let expected = regexes.iter().zip(&templates).zip(0..).find_map(|((regex, template), event)| {
                let groups = regex.captures(line)?;
                Some((
                    event,
                    template.fields().zip(1..).map(|(ty, group)| shown(ty, &groups[group])).collect::<Vec<_>>(),
                ))
            });
            let violation = found.next_if(|violation| violation.line.map(|line| line.number()) == Some(number));
            let got =
                violation.map(|found| (found.site.rule, found.key.iter().map(|field| field.1.to_string()).collect()));
            assert_eq!(got, expected, "{line:?} with\n{}", monitor.code.files[0].1);
            (matched, all) = (matched + usize::from(got.is_some()), all + 1);
        }
    }
    assert!(all >= 10_000 && matched > all / 2 && matched < all * 19 / 20, "{matched} of {all} lines matched");
}
