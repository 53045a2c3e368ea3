//! Which fields a draft reads from a packet capture. tshark gives only those that it is asked for.

use std::fs::File;
use std::path::Path;

use tracemon_runtime::read::{Form, Schema};

use crate::input::unpack::{is_capture, start_of, unpacked};

/// The field that tells kinds of frame apart, such as `eth:ethertype:ip:tcp`.
pub const PROTOCOLS: &str = "frame.protocols";
/// A tunnel or an ICMP error has some of these twice, so the draft reads the first of each.
const FIELDS: &str = "ip.src ip.dst ipv6.src ipv6.dst tcp.stream tcp.srcport tcp.dstport tcp.flags tcp.len udp.srcport \
    udp.dstport http.request.method http.request.uri http.response.code dns.id dns.qry.name";

/// The schema to open `path` with, if it is a capture. A pipe never is, since a look at its start would use that up.
pub fn schema(path: &Path) -> Option<Schema> {
    let file = (path != "-" && path.is_file()).then(|| File::open(path))?.ok()?;
    let start = start_of(&mut unpacked(Box::new(file)).ok()?).ok()?;
    let firsts = FIELDS.split(' ').map(|field| format!("{field}[0]"));
    let keys = ["time".into(), PROTOCOLS.into()].into_iter().chain(firsts).collect();
    is_capture(&start).then(|| Schema { form: Form::Pcap, keys, ..Schema::default() })
}
