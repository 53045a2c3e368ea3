//! Which fields a draft reads from a packet capture. tshark gives only those that it is asked for.

use tracemon_runtime::read::{Form, Schema};

/// The field that tells kinds of frame apart, such as `eth:ethertype:ip:tcp`.
pub const PROTOCOLS: &str = "frame.protocols";
/// A tunnel or an ICMP error has some of these twice, so the draft reads the first of each.
const FIELDS: &str = "ip.src ip.dst ipv6.src ipv6.dst tcp.stream tcp.srcport tcp.dstport tcp.flags tcp.len udp.srcport \
    udp.dstport http.request.method http.request.uri http.response.code dns.id dns.qry.name";

pub fn schema() -> Schema {
    let firsts = FIELDS.split(' ').map(|field| format!("{field}[0]"));
    let keys = ["time".into(), PROTOCOLS.into()].into_iter().chain(firsts).collect();
    Schema { form: Form::Pcap, keys, ..Schema::default() }
}
