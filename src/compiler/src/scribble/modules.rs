//! A module with all that it imports, and what each name in them stands for.

use std::collections::HashMap;

use super::parse::parse;
use super::syntax::{Aliased, Call, External, Module, Protocol};
use crate::diagnostic::Diagnostics;
use crate::source::{Fetched, Loader, MAX_TEXT, Source, Sources, Span};

/// The most modules that one may import, directly or not.
const MAX_MODULES: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ProtocolId {
    pub module: usize,
    pub index: usize,
}

/// The first is the one that was asked for.
#[derive(Clone, Default)]
pub struct Modules {
    pub all: Vec<Module>,
    scopes: Vec<Scope>,
    /// By full name; `None` for one that was looked for in vain.
    found: HashMap<String, Option<usize>>,
}

/// Where a name stands twice, the first counts.
#[derive(Clone, Default)]
struct Scope {
    externals: HashMap<String, usize>,
    protocols: HashMap<String, usize>,
    /// The position of the import that gives each name.
    imports: HashMap<String, usize>,
}

fn positions<'a>(names: impl DoubleEndedIterator<Item = &'a String> + ExactSizeIterator) -> HashMap<String, usize> {
    names.enumerate().rev().map(|(at, name)| (name.clone(), at)).collect()
}

pub(super) fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// The file of a module, below a folder of the import path.
pub fn module_file(name: &str) -> String {
    name.replace('.', "/") + ".scr"
}

/// For each item of a call, the position of the declaration that it is for: the one that its alias names, or else the
/// one in its own place. `None` unless that gives each declaration one item.
pub(super) fn places<'a, T>(given: &[Aliased<T>], declared: impl Iterator<Item = &'a Aliased>) -> Option<Vec<usize>> {
    let declared: Vec<&Aliased> = declared.collect();
    let mut is_taken = vec![false; declared.len()];
    let place = |(at, item): (usize, &Aliased<T>)| {
        let place = item.alias.as_ref().map_or(Some(at), |alias| declared.iter().position(|d| d.is(&alias.text)))?;
        (!std::mem::replace(is_taken.get_mut(place)?, true)).then_some(place)
    };
    given.iter().enumerate().map(place).collect::<Option<Vec<_>>>().filter(|places| places.len() == declared.len())
}

/// The role of `callee` that `call` gives to `role` of `caller`.
pub(super) fn played<'a>(caller: &Protocol, role: &str, call: &Call, callee: &'a Protocol) -> Option<&'a Aliased> {
    let at = call.roles.iter().position(|given| caller.role(&given.item.text) == caller.role(role))?;
    Some(&callee.roles[places(&call.roles, callee.roles.iter())?[at]])
}

impl Modules {
    pub fn protocol(&self, id: ProtocolId) -> &Protocol {
        &self.all[id.module].protocols[id.index]
    }

    pub fn protocols(&self, module: usize) -> impl Iterator<Item = ProtocolId> + use<> {
        (0..self.all[module].protocols.len()).map(move |index| ProtocolId { module, index })
    }

    /// The module with this full name.
    pub fn named(&self, name: &str) -> Option<usize> {
        self.found.get(name).copied().flatten()
    }

    /// The module that `name` stands for within `module`.
    fn visible(&self, module: usize, name: &str) -> Option<usize> {
        let Module { name: own, imports, .. } = &self.all[module];
        let origin = self.protocols(module).next().map_or(&*own.text, |first| self.origin(first));
        if [&own.text, origin].iter().any(|own| name == *own || name == last_part(own)) {
            return Some(module);
        }
        let whole = self.scopes[module].imports.get(name).map(|&at| &imports[at]).filter(|it| it.member.is_none());
        let in_part = || imports.iter().find(|import| import.member.is_some() && import.module.text == name);
        self.named(&whole.or_else(in_part)?.module.text)
    }

    /// The module that should declare what `name` stands for within `module`, and its name there.
    fn resolve<'a>(&'a self, module: usize, name: &'a str) -> Option<(usize, &'a str)> {
        if let Some((qualifier, member)) = name.rsplit_once('.') {
            return Some((self.visible(module, qualifier)?, member));
        }
        let import = self.scopes[module].imports.get(name).map(|&at| &self.all[module].imports[at]);
        match import.and_then(|import| Some((&import.module, import.member.as_ref()?))) {
            Some((from, member)) => Some((self.named(&from.text)?, &member.text)),
            None => Some((module, name)),
        }
    }

    /// The type or signature that `name` stands for within `module`, with the module that declares it.
    pub fn external(&self, module: usize, name: &str) -> Option<(usize, &External)> {
        let (home, name) = self.resolve(module, name)?;
        Some((home, &self.all[home].externals[*self.scopes[home].externals.get(name)?]))
    }

    /// The protocol that `name` stands for within `module`.
    pub fn find(&self, module: usize, name: &str) -> Option<ProtocolId> {
        self.resolve(module, name).and_then(|(home, name)| self.declared(home, name))
    }

    fn declared(&self, module: usize, name: &str) -> Option<ProtocolId> {
        Some(ProtocolId { module, index: *self.scopes[module].protocols.get(name)? })
    }

    /// The protocol that `call` goes to. From a local protocol, that is the one at the role which the call gives it,
    /// and so may be in another role's module; failing that, it is the global one.
    pub fn callee(&self, caller: ProtocolId, call: &Call) -> Option<ProtocolId> {
        let (protocol, direct) = (self.protocol(caller), self.find(caller.module, &call.target.text));
        let Some(own) = &protocol.at else { return direct.filter(|&id| self.protocol(id).at.is_none()) };
        let fits = |&id: &ProtocolId| {
            let callee = self.protocol(id);
            let role = played(protocol, &own.text, call, callee);
            callee.at.as_ref().zip(role).is_none_or(|(at, role)| role.is(&at.text))
        };
        direct.filter(|&id| self.protocol(id).at.is_some()).filter(fits).or_else(|| {
            let (homes, name) = self.callee_modules(caller, call);
            homes.iter().filter_map(|home| self.declared(self.named(home)?, name)).chain(direct).find(fits)
        })
    }

    /// The name of the module that a local protocol was projected from.
    fn origin(&self, id: ProtocolId) -> &str {
        let (name, at) = (&self.all[id.module].name.text, self.protocol(id).at.as_ref());
        at.and_then(|at| name.strip_suffix(&at.text)?.strip_suffix('_')).unwrap_or(name)
    }

    /// The full names of the modules that may hold a local protocol's callee, the best first; and its name there.
    fn callee_modules<'a>(&'a self, caller: ProtocolId, call: &'a Call) -> (Vec<String>, &'a str) {
        let (module, protocol, origin) = (caller.module, self.protocol(caller), self.origin(caller));
        let name_of = |module: usize| self.all[module].name.text.as_str();
        if let Some((qualifier, name)) = call.target.text.rsplit_once('.') {
            let projected = qualifier.match_indices('_').take(8).filter_map(|(at, _)| {
                let (global, suffix) = qualifier.split_at(at);
                let global = self.visible(module, global).map(|it| if it == module { origin } else { name_of(it) })?;
                Some([format!("{global}{suffix}"), global.into()])
            });
            return (projected.flatten().chain([qualifier.into()]).collect(), name);
        }
        let (home, name) = self.resolve(module, &call.target.text).unwrap_or((module, &call.target.text));
        let global = if home == module { origin } else { name_of(home) };
        let header = self.declared(home, name).or_else(|| self.declared(self.named(global)?, name));
        let own = protocol.at.as_ref().map_or("", |at| &at.text);
        let role = match header {
            Some(header) => played(protocol, own, call, self.protocol(header)).map(|role| &role.item),
            None => call.roles.iter().find(|given| given.item.text == own).and_then(|given| given.alias.as_ref()),
        };
        (role.map(|role| format!("{global}_{}", role.text)).into_iter().chain([global.into()]).collect(), name)
    }
}

pub(super) struct Loading<'a> {
    pub loader: &'a mut dyn Loader,
    pub sources: &'a mut Sources,
    pub diagnostics: &'a mut Diagnostics,
    pub import_path: &'a [String],
}

impl Loading<'_> {
    /// Adds `source` to the files. One that is too large is reported, and stands there empty.
    pub fn admit(&mut self, mut source: Source) -> u32 {
        let is_too_much = self.sources.is_too_much(&source);
        if is_too_much {
            source.text.clear();
        }
        let file = self.sources.add(source);
        if is_too_much {
            let message = format!("with this file the text is larger than the limit of {} MiB", MAX_TEXT >> 20);
            self.diagnostics.fault("limit", Span { file, start: 0, end: 0 }, message);
        }
        file
    }

    pub fn fetch(&mut self, from: Option<u32>, path: &str) -> Result<u32, String> {
        Ok(match self.sources.fetch(self.loader, from, path)? {
            Fetched::Known(file) => file,
            Fetched::New(source) => self.admit(source),
        })
    }

    /// Parses the file `root`, and all that it leads to.
    pub fn load(&mut self, root: u32) -> Modules {
        let mut modules = Modules::default();
        self.add(root, &mut modules);
        modules.found.insert(modules.all[0].name.text.clone(), Some(0));
        let mut next = 0;
        while let Some(module) = modules.all.get(next) {
            for name in module.imports.iter().map(|import| import.module.clone()).collect::<Vec<_>>() {
                match self.look_for(&name.text, next, &mut modules).map(|found| &modules.all[found].name) {
                    Some(declared) if declared.text == name.text || declared.text.is_empty() => {}
                    Some(declared) => {
                        let message = format!("the file of `{}` holds another module", name.text);
                        self.diagnostics.fault("module-name", name.span, message).related(declared.span, "this one");
                    }
                    None if modules.all.len() >= MAX_MODULES => {
                        let message = format!("the imports go past the limit of {MAX_MODULES} modules");
                        self.diagnostics.fault("limit", name.span, message);
                    }
                    None => {
                        let help = format!(
                            "put {} in the importing module's root folder; `validate`, `project`, `simulate` and `draw` \
                             of a .scr file also take `--import-path DIR`",
                            module_file(&name.text)
                        );
                        let message = format!("cannot find the module `{}`", name.text);
                        self.diagnostics.fault("missing-import", name.span, message).help(help);
                    }
                }
            }
            modules.protocols(next).for_each(|id| self.look_for_callees(id, &mut modules));
            next += 1;
        }
        modules
    }

    /// A local protocol calls into modules that it does not import.
    fn look_for_callees(&mut self, id: ProtocolId, modules: &mut Modules) {
        let protocol = modules.protocol(id);
        for call in protocol.calls().filter(|_| protocol.at.is_some()).cloned().collect::<Vec<_>>() {
            let is_settled =
                |modules: &Modules| modules.callee(id, &call).is_some_and(|it| modules.protocol(it).at.is_some());
            // The global module may be what tells which role's module to look for, hence the second round.
            for _ in 0..2 {
                if !is_settled(modules) {
                    let homes = modules.callee_modules(id, &call).0;
                    homes.iter().find_map(|home| self.look_for(home, id.module, modules));
                }
            }
        }
    }

    /// Tries the import path, and then the place that the importer's own name and place imply.
    fn look_for(&mut self, name: &str, importer: usize, modules: &mut Modules) -> Option<usize> {
        if let Some(&known) = modules.found.get(name) {
            return known;
        } else if modules.all.len() >= MAX_MODULES {
            return None;
        }
        let (path, from) = (module_file(name), &modules.all[importer].name);
        let folders = from.text.rsplit_once('.').map_or(Vec::new(), |(package, _)| package.split('.').collect());
        let shared = folders.iter().zip(path.split('/')).take_while(|(own, other)| *own == other).count();
        let beside = "../".repeat(folders.len() - shared) + path.splitn(shared + 1, '/').last().unwrap_or_default();
        let on_path = self.import_path.iter().map(|folder| (None, format!("{}/{path}", folder.trim_end_matches('/'))));
        let file =
            on_path.chain([(Some(from.span.file), beside)]).find_map(|(from, path)| self.fetch(from, &path).ok());
        let found = file.map(|file| self.add(file, modules));
        modules.found.insert(name.into(), found);
        found
    }

    fn add(&mut self, file: u32, modules: &mut Modules) -> usize {
        if let Some(known) = modules.all.iter().position(|module| module.name.span.file == file) {
            return known;
        }
        let Source { path, text, .. } = &self.sources.files[file as usize];
        let module = parse(file, path, text, self.diagnostics);
        modules.scopes.push(Scope {
            externals: positions(module.externals.iter().map(|external| &external.name.text)),
            protocols: positions(module.protocols.iter().map(|protocol| &protocol.name.text)),
            imports: positions(module.imports.iter().map(|import| &import.visible_name().text)),
        });
        modules.all.push(module);
        modules.all.len() - 1
    }
}
