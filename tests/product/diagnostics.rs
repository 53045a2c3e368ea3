//! The message of every compile error and warning. A new case is a new file in tests/diagnostics/.

use crate::{Folder, finish, read, tracemon};

#[test]
fn messages() {
    insta::glob!("..", "diagnostics/*.mon", |path| {
        let (folder, name) = (path.parent().expect("a folder"), path.file_name().expect("a name"));
        let validated = finish(&mut tracemon(folder, ["validate".as_ref(), name]), b"");
        assert_eq!(validated.status, i32::from(!name.to_string_lossy().starts_with("warnings")), "{validated}");
        insta::assert_snapshot!(format!("{}\n{}", read(path), validated.err));
    });
}

#[test]
fn settings_that_do_not_fit() {
    let folder = Folder::with(&[("f.mon", b"const LIMIT = 3\nconst WAIT = 2s\nconst NAMES = {\"a\"}\n")]);
    insta::assert_snapshot!(folder.run("validate f.mon --set LIMT=4 --set WAIT=5 --set NAMES={b} --set LIMIT=1.5"));
}

#[test]
fn an_error_in_a_used_file_points_into_both() {
    let folder = Folder::with(&[("f.mon", b"event a\nuse \"g.mon\"\n"), ("g.mon", b"use \"f.mon\"\nevent a\n")]);
    insta::assert_snapshot!(folder.run("validate f.mon"));
}
