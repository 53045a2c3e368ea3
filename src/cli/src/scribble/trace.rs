//! The `.trace` files of Scribble 0.3.

use std::collections::HashSet;
use std::fmt;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::input::cannot_read;

const MAX_BYTES: usize = 64 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `roles` and `steps`")]
pub struct Trace {
    #[serde(rename = "name")]
    _name: Option<String>,
    #[serde(rename = "description")]
    _description: Option<String>,
    #[serde(rename = "author")]
    _author: Option<String>,
    #[serde(default)]
    pub roles: Vec<Role>,
    #[serde(default)]
    pub steps: Vec<TraceStep>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Role {
    pub name: String,
    pub simulator: Option<Simulator>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Simulator {
    #[serde(rename = "type")]
    _kind: SimulatorKind,
    /// Without the suffix of a projection.
    pub module: String,
    pub protocol: String,
    pub role: String,
}

#[derive(Deserialize)]
enum SimulatorKind {
    MonitorRoleSimulator,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TraceStep {
    #[serde(rename = "type")]
    _kind: TraceStepKind,
    pub from_role: String,
    pub to_roles: Vec<String>,
    pub message: Message,
    /// If not, the step must be refused.
    #[serde(default = "yes")]
    pub succeeds: bool,
}

fn yes() -> bool {
    true
}

#[derive(Deserialize)]
enum TraceStepKind {
    MessageTransfer,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Message {
    pub operator: String,
    #[serde(default)]
    pub types: Vec<String>,
    #[serde(default)]
    values: Vec<Value>,
}

impl Trace {
    /// An error names the file, and the place if it has one.
    pub fn read(path: &Path) -> Result<Self, String> {
        let (shown, mut text) = (path.display(), Vec::new());
        let decoded =
            |file| encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        let read =
            std::fs::File::open(path).and_then(|file| decoded(file).take(MAX_BYTES as u64 + 1).read_to_end(&mut text));
        if read.map_err(|error| cannot_read(path, &error))? > MAX_BYTES {
            return Err(format!("{shown} is larger than the limit of {} MiB for a .trace file", MAX_BYTES >> 20));
        }
        let trace: Self = serde_json::from_str(&String::from_utf8_lossy(&text)).map_err(|error| {
            let (line, column, message) = (error.line(), error.column(), error.to_string());
            let message = message.trim_end_matches(&format!(" at line {line} column {column}"));
            let hint = if error.is_data() { "" } else { "; a .trace file is JSON, and a log is judged by `check`" };
            format!("{shown}:{line}:{column}: {message}{hint}")
        })?;
        let mut names = HashSet::new();
        if let Some(role) = trace.roles.iter().find(|role| !names.insert(&role.name)) {
            return Err(format!("{shown}: the role `{}` stands twice", role.name));
        } else if let Some(at) = trace.steps.iter().position(|step| step.to_roles.is_empty()) {
            return Err(format!("{shown}: step {} has nobody in `toRoles`", at + 1));
        }
        Ok(trace)
    }
}

/// As Scribble prints it: `label("type"="value") from A to B,C;`.
impl fmt::Display for TraceStep {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Message { operator, types, values } = &self.message;
        let element = |(at, ty): (usize, &String)| match values.get(at) {
            None | Some(Value::Null) => format!("\"{ty}\""),
            Some(Value::String(text)) => format!("\"{ty}\"=\"{text}\""),
            Some(value) => format!("\"{ty}\"=\"{value}\""),
        };
        let payload = types.iter().enumerate().map(element).collect::<Vec<_>>().join(",");
        let payload = if types.is_empty() { payload } else { format!("({payload})") };
        write!(f, "{operator}{payload} from {} to {};", self.from_role, self.to_roles.join(","))
    }
}
