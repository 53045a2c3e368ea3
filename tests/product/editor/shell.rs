//! Completions and the manual page, in the programs that read them.

use std::process::Command;

use crate::{Run, finish, run};

fn pipe(program: &str, arguments: &[&str], input: &str) -> Run {
    finish(Command::new(program).args(arguments), input.as_bytes())
}

#[test]
#[ignore = "needs bash"]
fn bash_completes_commands_and_options() {
    let complete = |line: &str| {
        let ask = "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _tracemon tracemon ${COMP_WORDS[-1]} ${COMP_WORDS[-2]}";
        let script = format!("{}\nCOMP_WORDS=({line}); {ask}; echo ${{COMPREPLY[@]}}", run("completions bash").out);
        pipe("bash", &[], &script).out
    };
    assert_eq!(complete("tracemon ini"), "init\n");
    assert_eq!(complete("tracemon check --op"), "--open-end\n");
    assert_eq!(complete("tracemon check --output j"), "json junit\n");
}

#[test]
fn every_shell_has_a_script() {
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        assert!(run(&format!("completions {shell}")).out.contains("open-end"), "{shell}");
    }
}

#[test]
fn the_manual_page_has_every_command_with_its_options() {
    let (page, help) = (run("man").out, run("--help").out);
    let listed = help.lines().skip_while(|line| *line != "Commands:").take_while(|line| !line.is_empty());
    let commands: Vec<&str> = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    assert!(commands.contains(&"check"), "{help}");
    for command in commands.iter().filter(|command| !["", "help"].contains(command)) {
        assert!(page.contains(&format!("\n.SS {command}\n")), "{command}");
    }
}

#[test]
#[ignore = "needs groff"]
fn groff_shows_the_manual_page() {
    let shown = pipe("groff", &["-man", "-ww", "-Tascii", "-P-cbou"], &run("man").out);
    assert!(shown.err.is_empty() && shown.out.contains("--max-skew <DURATION>"), "{shown}");
}
