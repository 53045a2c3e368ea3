//! The command lines of Scribble's two Java tools. As there, success is silent and any failure is status 1.
//!
//! They also take those options of our own commands that an error's help may advise.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use tracemon_compiler::scribble::{Analysis, Direction, ProtocolId, RoleMachine};

use super::find::split_folders;
use super::{Target, Validation, project, simulate};
use crate::commands::{Failure, Out, Status, load};
use crate::report::Output;
use crate::style::{self, Plain};

const OLD_FLAGS: [&str; 4] = ["-path", "-validate", "-project", "-simulate"];
const NEW_FLAGS: [&str; 5] = ["-ip", "-fair", "-project", "-fsm", "-aut"];
/// They change no verdict in the Java tool either.
const IGNORED_FLAGS: [&str; 6] = ["-dot", "-v", "-oldwf", "-novalid", "-nolocalchoicecheck", "-nocorrelation"];
const JAVA_FLAGS: [&str; 6] = ["-api", "-sessapi", "-chanapi", "-cbapi", "-subtypes", "-d"];

/// Runs a command line that is spelled as for Scribble's own tools, if it is one.
pub fn run_scripted(arguments: &[OsString], out: Out) -> Option<Result<Status, Failure>> {
    let words = arguments.get(1..)?;
    let first = words.first()?.to_str().unwrap_or_default();
    let is_file = |word: &OsString| tracemon_compiler::files::has_extension(word, "scr");
    let is_new_flag = |word: &str| [&NEW_FLAGS[..], &IGNORED_FLAGS, &JAVA_FLAGS].concat().contains(&word);
    // `-project` is the old one if it has one operand, and so is followed by a flag or by nothing.
    let has_one_operand = words.get(2).is_none_or(|word| word.as_encoded_bytes().starts_with(b"-"));
    let ended = if OLD_FLAGS.contains(&first) && (first != "-project" || has_one_operand) {
        old(Words(words.iter()), out)
    } else if is_file(&words[0]) || is_new_flag(first) && words.iter().any(is_file) || NEW_FLAGS.contains(&first) {
        new(Words(words.iter()), out)
    } else {
        return None;
    };
    Some(Ok(ended.unwrap_or_else(Failure::report).min(Status::Violated)))
}

struct Words<'a>(std::slice::Iter<'a, OsString>);

impl Words<'_> {
    fn operand(&mut self, flag: &str, what: &str) -> Result<OsString, String> {
        let word = self.0.next().filter(|word| !word.as_encoded_bytes().starts_with(b"-"));
        word.cloned().ok_or(format!("`{flag}` must be followed by {what}"))
    }

    fn folders(&mut self, flag: &str) -> Result<Vec<PathBuf>, String> {
        Ok(split_folders(&self.operand(flag, "folders")?))
    }
}

/// `[-path DIRS] ACTION...`, of Scribble 0.3.
fn old(mut words: Words, out: Out) -> Result<Status, Failure> {
    let (mut validation, mut actions, mut force) = (Validation::default(), Vec::new(), false);
    while let Some(word) = words.0.next() {
        match word.to_str().unwrap_or_default() {
            flag @ ("-path" | "-ip" | "--import-path") => validation.import_path.folders.extend(words.folders(flag)?),
            "-fair" | "--fair" => validation.fair = true,
            "--force" => force = true,
            flag @ ("-validate" | "-project") => actions.push((flag, words.operand(flag, "a module's name")?)),
            flag @ "-simulate" => actions.push((flag, words.operand(flag, "a .trace file or a folder")?)),
            _ => return Err(format!("unknown option `{}`; there are {}", word.display(), OLD_FLAGS.join(", ")).into()),
        }
    }
    if actions.is_empty() {
        return Err("nothing to do: give `-validate MODULE`, `-project MODULE` or `-simulate PATH`".to_owned().into());
    }
    let mut status = Status::Fine;
    for (flag, operand) in actions {
        let (path, validation) = (PathBuf::from(operand), validation.clone());
        let ended = match flag {
            "-validate" => validation.validate_named(&path).map(|validated| validated.1),
            "-project" => project::run(&project::Arguments { module: path, force, validation }, &mut io::sink()),
            _ => {
                let (paths, import_path) = (vec![path], validation.import_path);
                let ended = simulate::run(&simulate::Arguments { paths, output: Output::Text, import_path }, out);
                if ended.unwrap_or_else(Failure::report) != Status::Fine {
                    out.flush().map_err(|error| Failure::Output(error, Status::Violated))?;
                    style::aside("ERROR: Simulation failed");
                    return Ok(Status::Violated);
                }
                continue;
            }
        };
        status = status.max(ended.unwrap_or_else(Failure::report));
    }
    Ok(status)
}

/// `FILE.scr` with flags in any order, of the later Scribble.
fn new(mut words: Words, out: Out) -> Result<Status, Failure> {
    let (mut validation, mut file, mut requests, mut is_aut) = (Validation::default(), None, Vec::new(), false);
    while let Some(word) = words.0.next() {
        match word.to_str().unwrap_or_default() {
            flag @ ("-ip" | "--import-path") => validation.import_path.folders.extend(words.folders(flag)?),
            "-fair" | "--fair" => validation.fair = true,
            "-aut" => is_aut = true,
            flag @ ("-project" | "-fsm") => {
                let mut name = || words.operand(flag, "a protocol and a role").map(|it| it.display().to_string());
                requests.push((flag, name()?, name()?));
            }
            flag if IGNORED_FLAGS.contains(&flag) => {}
            flag if JAVA_FLAGS.contains(&flag) => return Err(format!("`{flag}`: tracemon generates no Java").into()),
            flag if flag.starts_with('-') => {
                return Err(format!("unknown option `{flag}`; with FILE.scr there are {}", NEW_FLAGS.join(", ")).into());
            }
            _ if file.is_some() => {
                return Err(format!("`{}` is a second file; `validate` takes several", word.display()).into());
            }
            _ => file = Some(Path::new(word)),
        }
    }
    let (analysis, status) = validation.validate(&Target::file(file.ok_or("no .scr file is given".to_owned())?))?;
    let mut text = String::new();
    for (flag, protocol, role) in requests.into_iter().filter(|_| analysis.module().is_whole) {
        let (id, at) = role_of(&analysis, &protocol, &role)?;
        if flag == "-project" {
            let role = &analysis.modules.protocol(id).roles[at].item.text;
            analysis.projections_from(id, role).iter().for_each(|projection| text += &format!("{}\n", projection.text));
            continue;
        }
        match analysis.machines(id) {
            Ok(machines) => text += &if is_aut { aldebaran(&machines[at]) } else { graphviz(&machines[at]) },
            Err(_) if status != Status::Fine => {}
            Err(diagnostics) => {
                load::print(&diagnostics, &analysis.sources);
                return Err(Failure::Reported);
            }
        }
    }
    let written = text.lines().try_for_each(|line| writeln!(out, "{}", Plain(line)));
    status.after(written)
}

/// A global protocol of the file, and the position of one of its roles.
fn role_of(analysis: &Analysis, protocol: &str, role: &str) -> Result<(ProtocolId, usize), String> {
    let id = analysis.protocol(protocol).filter(|&id| analysis.modules.protocol(id).at.is_none());
    let id = id.ok_or(format!("{} has no global protocol `{protocol}`", analysis.sources.files[0].path))?;
    Ok((id, analysis.modules.protocol(id).role(role).ok_or(format!("`{protocol}` has no role `{role}`"))?))
}

/// Each edge, with its label as the Java tool spells it. That is all names and punctuation, so nothing needs escaping.
fn edges(machine: &RoleMachine, state: usize) -> impl Iterator<Item = (String, usize)> {
    machine.moves(state).map(|(action, to)| {
        let mut action = action.clone();
        if action.message.label.is_empty() && action.direction != Direction::Disconnect {
            action.message.label = "EMPTY_OP".into();
        }
        action.message.payload.iter_mut().for_each(|payload| payload.name.clone_from(&payload.written));
        (action.to_string(), to)
    })
}

fn graphviz(machine: &RoleMachine) -> String {
    let mut text = String::from("digraph G {\ncompound = true;\n");
    for (number, state) in machine.automaton.states.iter().enumerate() {
        let may_go_on = machine.moves(number).next().is_some();
        // A state with no edges is final without a mark.
        let mark = if state.is_accepting && may_go_on { ", peripheries=2" } else { "" };
        text += &format!("\"{number}\" [ label=\"{number}: \"{mark} ];\n");
        text.extend(
            edges(machine, number).map(|(label, to)| format!("\"{number}\" -> \"{to}\" [ label=\"{label}\" ];\n")),
        );
    }
    text + "}\n"
}

fn aldebaran(machine: &RoleMachine) -> String {
    let states = machine.automaton.states.len();
    let lines = (0..states)
        .flat_map(|from| edges(machine, from).map(move |(label, to)| format!("({from},\"{label}\",{to})\n")));
    format!("des (0,{},{states})\n{}", machine.actions.len(), lines.collect::<String>())
}
