//! A chat service with one bug, for docs/tutorial.md. It plays a short session and prints its log.

const CAPACITY: usize = 3;

struct Room {
    number: u32,
    members: Vec<u32>,
}

impl Room {
    fn request(&mut self, client: u32) {
        let room = self.number;
        println!("(CL {client}) RS {room}.");
        println!("(CR {room}) RR {client}.");
        if self.members.len() < CAPACITY {
            self.members.push(client);
            println!("(CR {room}) AC {client}.");
            println!("(CL {client}) AB {room}.");
        } else {
            println!("(CR {room}) RC {client}.");
            println!("(CL {client}) RB {room}.");
        }
    }

    fn say(&self, sender: u32, text: &str) {
        let room = self.number;
        println!("(CL {sender}) SY: {text}");
        println!("(CR {room}) RM {sender}: {text}");
        println!("(CR {room}) SM {sender}: {text}");
        for client in self.members.iter() {
            println!("(CL {client}) RM {sender}: {text}");
        }
    }
}

fn main() {
    let mut room = Room { number: 0, members: Vec::new() };
    println!("## Two clients join, and one speaks.");
    room.request(1);
    room.request(2);
    room.say(2, "Hello");
    println!("## The room fills up.");
    room.request(3);
    room.request(4);
}
