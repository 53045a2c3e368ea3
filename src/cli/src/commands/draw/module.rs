//! `draw` for a Scribble module.

use tracemon_compiler::automata::position_or_push;
use tracemon_compiler::files::has_extension;
use tracemon_compiler::scribble::{Analysis, ProtocolId, RoleMachine};

use super::{Arguments, Kind};
use crate::commands::scribble::Target;
use crate::commands::{Failure, Out, Status, load};
use crate::diagram::{Picture, class, protocol};

impl Arguments {
    /// The module that FILE stands for, unless it is rules.
    pub(super) fn module(&self) -> Option<Target> {
        let import_path = &self.validation.import_path;
        let may_be_name = !has_extension(&self.file, "mon") && !self.file.exists() && !import_path.chosen().is_empty();
        if has_extension(&self.file, "scr") {
            Some(Target::file(&self.file))
        } else {
            import_path.module(self.file.to_str().filter(|_| may_be_name)?)
        }
    }

    /// An invalid protocol is drawn too, after its errors, since a picture is the way to understand them.
    pub(super) fn draw_module(&self, target: &Target, kind: Kind, out: Out) -> Result<Status, Failure> {
        if kind == Kind::Regex {
            let hint = "use `--as automaton` or `--as sequence`";
            return Err(format!("a Scribble protocol has no regular expression; {hint}").into());
        }
        if self.trace.is_some() || !self.features.with.is_empty() || !self.settings.settings.is_empty() {
            let hint = "write a .mon file with its events and `follows protocol`";
            return Err(format!("a Scribble module has no trace, features or constants; {hint}").into());
        }
        let (analysis, status) = self.validation.validate(target)?;
        if !analysis.modules.all.iter().all(|module| module.is_whole) {
            return Err(Failure::Reported);
        }
        let of = |id| analysis.modules.protocol(id);
        let all: Vec<ProtocolId> = analysis.modules.protocols(0).collect();
        let mut known: Vec<&str> = all.iter().map(|&id| &*of(id).name.text).collect();
        for role in all.iter().flat_map(|&id| &of(id).roles).filter(|_| kind == Kind::Automaton) {
            position_or_push(&mut known, &role.item.text);
        }
        self.check_names(&known, if kind == Kind::Automaton { "protocol or role" } else { "protocol" })?;
        let mut chosen: Vec<ProtocolId> =
            all.iter().copied().filter(|&id| self.names.contains(&of(id).name.text)).collect();
        if chosen.is_empty() {
            // An `aux` protocol has a meaning only where it is called.
            let has_main = kind != Kind::Sequence && all.iter().any(|&id| !of(id).is_aux);
            chosen.extend(all.iter().filter(|&&id| !has_main || !of(id).is_aux));
        }
        let roles: Vec<&String> =
            self.names.iter().filter(|name| all.iter().all(|&id| of(id).name.text != **name)).collect();
        let (mut graphs, name) = (Vec::new(), |id| &of(id).name.text);
        for &id in chosen.iter().filter(|_| kind != Kind::Sequence) {
            let machines = machines(&analysis, id, status)?;
            let wanted = machines.iter().filter(|machine| roles.is_empty() || roles.contains(&&machine.role));
            match kind {
                Kind::Class => graphs.push(class::of_protocol(name(id), &machines)),
                _ => graphs.extend(wanted.map(|machine| protocol::automaton(name(id), machine))),
            }
        }
        let picture = match kind {
            Kind::Sequence if !chosen.is_empty() => Picture::Sequences(protocol::sequences(&analysis, chosen)),
            _ if graphs.is_empty() => {
                return Err(format!("{} has no such protocol or role to draw", self.file.display()).into());
            }
            Kind::Class => Picture::Classes(graphs),
            _ => Picture::Automata(graphs),
        };
        let text = picture.write(self.output.unwrap_or_default(), &self.title())?;
        status.after(out.write_all(text.as_bytes()))
    }
}

fn machines(analysis: &Analysis, id: ProtocolId, validity: Status) -> Result<Vec<RoleMachine>, Failure> {
    analysis.machines(id).map_err(|diagnostics| {
        // Those of an invalid module have been printed.
        if validity == Status::Fine {
            load::print(&diagnostics, &analysis.sources);
        }
        Failure::Reported
    })
}
