//! `.mon` files in an editor.

mod recovery;
mod symbols;

use std::path::Path;

use recovery::Chunk;
use symbols::Symbols;
use tracemon_compiler::syntax::{Declaration, DeclarationKind};
use tracemon_compiler::{CURSOR, Compilation, Diagnostic, Severity, Source, Span, compile, files};

use super::index::{Kind, Symbol};
use super::lex::Language::Mon;
use super::lex::{self, Class};
use super::workspace::{Analysis, Tree, Workspace};

/// How many broken declarations of one file are recovered.
const MAX_RECOVERED: usize = 20;

pub fn analyse(source: &Source, workspace: &Workspace) -> Analysis {
    let mut own = compile(source.clone(), &mut &*workspace, &[]);
    if own.sources.files.is_empty() {
        // It is too large. An empty file stands for it, so that the error has a place.
        own.sources = compile(Source { text: String::new(), ..source.clone() }, &mut &*workspace, &[]).sources;
    }
    let user = own.program.is_none().then(|| user_of(source, workspace)).flatten();
    let (Compilation { sources, diagnostics, mut declarations, .. }, file) = user.unwrap_or((own, 0));
    let mut diagnostics: Vec<Diagnostic> = diagnostics.sorted().into_iter().cloned().collect();
    let text = &sources.files[file as usize].text;

    let is_parsed =
        |chunk: &Chunk| declarations.iter().any(|it| it.span.file == file && it.span.start as usize == chunk.start);
    let errors = diagnostics.iter().filter(|it| it.severity == Severity::Error).filter_map(|it| it.span);
    let errors: Vec<usize> = errors.filter(|span| span.file == file).map(|span| span.start as usize).collect();
    let chunks = if errors.is_empty() { Vec::new() } else { recovery::chunks(text) };
    let broken: Vec<Chunk> =
        chunks.into_iter().filter(|chunk| chunk.keyword() != "use" && !is_parsed(chunk)).take(MAX_RECOVERED).collect();
    if file == 0 {
        diagnostics.extend(
            other_diagnostics(&broken, source, workspace)
                .into_iter()
                .filter(|more| !errors.contains(&more.span.map_or(0, |it| it.start as usize))),
        );
    }
    declarations.extend(broken.iter().filter_map(|chunk| chunk.recovered(file)).flatten());

    let mut symbols = Symbols::new(&declarations, &sources);
    symbols.add_from_text(file, &declarations);
    let index = symbols.index;
    Analysis { language: Mon, sources, file, diagnostics, index, tree: Tree::Mon(declarations) }
}

/// A file that is only there to be used may rely on its user's events. This finds such a user, in the same folder or
/// the one above, and gives its compilation with the number that `source` has there.
fn user_of(source: &Source, workspace: &Workspace) -> Option<(Compilation, u32)> {
    let path = Path::new(&source.path);
    let name = path.file_name()?.to_str()?;
    let folders = path.ancestors().skip(1).take(2).filter(|folder| folder.is_absolute());
    let others = folders.flat_map(files::mon_files).flatten().filter_map(|path| workspace.read(&path).ok());
    others.filter(|other| other.text.contains(name)).find_map(|other| {
        let compilation = compile(other, &mut &*workspace, &[]);
        let file = compilation.sources.files.iter().position(|file| file.identity == source.identity)?;
        (file > 0).then_some((compilation, file as u32))
    })
}

/// The compiler checks no names while a declaration is missing. But nothing except a test relies on a rule, so while one
/// is being typed, this gives what is wrong with the rest.
fn other_diagnostics(broken: &[Chunk], source: &Source, workspace: &Workspace) -> Vec<Diagnostic> {
    if broken.is_empty() || broken.iter().any(|chunk| !["rule", "test", "property"].contains(&chunk.keyword())) {
        return Vec::new();
    }
    let mut rest = source.clone();
    for chunk in broken {
        rest.text.replace_range(chunk.start..chunk.start + chunk.text.len(), &" ".repeat(chunk.text.len()));
    }
    let Compilation { sources, diagnostics, .. } = compile(rest, &mut &*workspace, &[]);
    let is_own = |span: Span| span.file == 0 && broken.iter().all(|chunk| chunk.word(1) != sources.text(span));
    diagnostics.sorted().into_iter().filter(|it| it.span.is_some_and(is_own)).cloned().collect()
}

/// A name is put at the cursor, the declaration is completed around it, and the checker tells what could stand there.
pub fn complete(analysis: &Analysis, declarations: &[Declaration], offset: usize) -> Vec<Symbol> {
    let (text, file) = (analysis.text(), analysis.file);
    let word = lex::word_at(text, offset);
    let chunk = recovery::chunks(text).into_iter().take_while(|chunk| chunk.start < word.start).last();
    let chunk = chunk.unwrap_or(Chunk { start: 0, text });
    let (before, after) =
        (&text[chunk.start..word.start], chunk.text.get(word.end - chunk.start..).unwrap_or_default());
    let marked = format!("{before}{CURSOR}");
    let Some(last) = Mon.code(&marked).and_then(|mut tokens| tokens.pop()) else { return Vec::new() };

    let mut offers = Vec::new();
    if let Some(recovered) = recovery::around(chunk.start, file, &marked, after) {
        let mut all: Vec<Declaration> = declarations
            .iter()
            .filter(|it| {
                it.span.file != file
                    || !(chunk.start..chunk.start + chunk.text.len()).contains(&(it.span.start as usize))
            })
            .cloned()
            .collect();
        all.extend(recovered);
        offers = Symbols::new(&all, &analysis.sources).candidates;
    }
    if last.class == Class::Text && !["rule", "process", "feature", "fn", "test"].contains(&chunk.keyword()) {
        offers.extend(fragments(analysis, declarations).filter(|_| is_in_hole(before)));
    } else if last.class == Class::Word && !before.ends_with('.') {
        // The grammar takes these in a rule too, so that the checker can explain.
        const OF_PROCESSES: [&str; 8] = ["do", "defer", "send", "emit", "choose", "fair", "strongly", "stale"];
        let fits = |word: &&str| chunk.keyword() == "process" || !OF_PROCESSES.contains(word);
        let is_fixed = before.trim_end().ends_with('=') && ["event", "prefix", "source"].contains(&chunk.keyword());
        if is_fixed && Mon.tokens(before).any(|token| token.text == "with") && !offers.is_empty() {
            offers.insert(0, Symbol::built_in("origin", Kind::Constant, "the name of the log's file"));
        }
        offers.extend(keywords(before).into_iter().filter(fits).map(|word| Symbol::built_in(word, Kind::Keyword, "")));
    }
    offers
}

/// Whether `before` ends where a template can name a fragment: after `{`, or after `{field:`.
fn is_in_hole(before: &str) -> bool {
    before.strip_suffix(':').map_or(before, |field| field.trim_end_matches(lex::is_letter)).ends_with('{')
}

fn fragments(analysis: &Analysis, declarations: &[Declaration]) -> impl Iterator<Item = Symbol> {
    declarations.iter().filter_map(|declaration| {
        let DeclarationKind::Fragment(name, _) = &declaration.kind else { return None };
        Some(analysis.index.at(name.span.file, name.span.start as usize)?.1.clone())
    })
}

/// The keywords that can follow `before`, which starts a declaration: those that get the parser further than a name does.
fn keywords(before: &str) -> Vec<&'static str> {
    let reach = |word: &str| recovery::failure(&format!("{before}{word} \0")).saturating_sub(before.len());
    if reach(CURSOR) == 0 {
        return Mon.keywords().iter().map(String::as_str).filter(|word| reach(word) > 0).collect();
    }
    // Where a name may stand, the parser takes any word, so what can follow the word must tell.
    if reach(&format!("{CURSOR} -=")) > CURSOR.len() + 1 {
        return vec!["if", "let", "for", "assert", "fail", "reject", "send", "emit", "choose"];
    }
    let leads_a_name = |word: &&str| reach(&format!("{word} _")) > word.len() + 1;
    ["each", "protocol", "symmetric"].into_iter().filter(|word| leads_a_name(word) && !leads_a_name(&CURSOR)).collect()
}

#[cfg(test)]
mod tests {
    use crate::workspace::Workspace;

    #[test]
    fn a_half_written_rule_has_its_names() {
        let (text, mut workspace) = ("event a(x: int, y)\nrule r per x { after a(y) if ", Workspace::default());
        workspace.open("f.mon".into(), None, text);
        let analysis = workspace.analysis("f.mon").expect("an open file");
        let offers: Vec<String> = analysis.complete(text.len()).into_iter().map(|symbol| symbol.header).collect();
        assert_eq!(offers[..2], ["x: int", "y: str"]);
    }
}
