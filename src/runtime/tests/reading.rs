//! The runtime's readers, without a rule file.

use std::io::Cursor;

use tracemon_runtime::read::{
    Chunk, Decoded, Decoder, Form, LineTests, Next, Reader, Reading, Schema, Scratch, StampFormat, Stamps, decode,
};

/// Takes the value of the first key for an event.
struct FirstKey;

impl LineTests for FirstKey {}

impl Decoder for FirstKey {
    type Event<'a> = &'a [u8];

    fn kind(&self, _event: &&[u8]) -> usize {
        0
    }

    fn keyed<'a>(&self, cells: &[Option<&'a [u8]>], _r: &mut Reading<'a>) -> Decoded<&'a [u8]> {
        Ok(cells[0])
    }
}

/// The values of `key`, and the number of records that cannot be read.
fn values(form: Form, key: &str, trace: &str) -> (Vec<String>, usize) {
    let schema = Schema { form, keys: vec![key.into()], key_sets: vec![vec![0]], ..Schema::default() };
    let (mut reader, mut chunk) = (Reader::new(Box::new(Cursor::new(trace)), &schema, None), Chunk::default());
    let (mut scratch, mut found) = (Scratch::new(&schema, &()), (Vec::new(), 0));
    while let Ok(Next::Records(format)) = reader.next(&FirstKey, &mut chunk) {
        let batch = decode(&FirstKey, &*format, &chunk, &mut scratch);
        found.0.extend(batch.items.iter().flat_map(|item| item.event).map(|it| String::from_utf8_lossy(it).into()));
        found.1 += batch.problems.len();
    }
    found
}

#[test]
fn json_paths_escapes_and_errors() {
    let trace = "{\"a\":{\"b\":\"x\\u00e9\"}}\n{\"a.b\":2}\n{\"a\":{\"b\":null}}\n{\"a\":\n";
    assert_eq!(values(Form::Json, "a.b", trace), (vec!["x\u{e9}".into(), "2".into()], 1));
}

#[test]
fn csv_with_another_separator_and_quotes() {
    let trace = "n;name\r\n1;\"a;\"\"b\"\"\"\r\n;\r\n2; c \r\n";
    assert_eq!(values(Form::Csv, "name", trace), (vec!["a;\"b\"".into(), "c".into()], 0));
}

#[test]
fn spellings_of_one_moment_agree() {
    let mut stamps = Stamps::new(StampFormat::Standard);
    for text in ["2024-03-01T00:00:01.5Z", "2024-03-01 01:00:01.500+01:00", "1709251201.5"] {
        let (stamp, end) = stamps.scan(text.as_bytes(), 0).expect("a stamp");
        assert_eq!((stamp.value, end), (Some(1_709_251_201_500_000_000), text.len()), "{text}");
    }
}
