//! Two sites that sell four tickets by the demarcation protocol, each with a seller's thread and a granter's thread.
//!
//! It reads orders such as `buy 0` and `give_back 1` from standard input, and logs each message to standard output.

use std::sync::mpsc::{channel, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::{io, thread};

const SITES: usize = 2;

enum ToSeller {
    Buy,
    GiveBack,
    Grant(u32),
}

/// A site, and whether the customer has got a ticket there.
type Answer = (usize, bool);

/// A site's seller and granter share it. Each holds its lock for a whole step, logging included.
struct Stock {
    limit: u32,
    sold: u32,
}

/// The record comes first, so that no reply is logged before it.
fn post<T>(record: &str, to: &Sender<T>, message: T) {
    println!("{record}");
    to.send(message).expect("the receiver runs");
}

fn seller(
    me: usize,
    stock: &Mutex<Stock>,
    inbox: Receiver<ToSeller>,
    granter: &Sender<usize>,
    customer: &Sender<Answer>,
) {
    for message in inbox {
        let mut stock = stock.lock().expect("no thread panics");
        if let ToSeller::Grant(amount) = message {
            stock.limit += amount;
        }
        match message {
            ToSeller::GiveBack => {
                stock.sold -= 1;
                post(&format!("refund,{me}"), customer, (me, false));
            }
            _ if stock.sold < stock.limit => {
                stock.sold += 1;
                post(&format!("ticket,{me}"), customer, (me, true));
            }
            ToSeller::Buy => post(&format!("ask,{me}"), granter, me),
            ToSeller::Grant(_) => post(&format!("sold_out,{me}"), customer, (me, false)),
        }
    }
}

fn granter(stock: &Mutex<Stock>, inbox: Receiver<usize>, sellers: &[Sender<ToSeller>]) {
    for site in inbox {
        let mut stock = stock.lock().expect("no thread panics");
        let amount = u32::from(stock.sold < stock.limit);
        stock.limit -= amount;
        post(&format!("grant,{amount}"), &sellers[site], ToSeller::Grant(amount));
    }
}

fn main() {
    let (sellers, seller_inboxes): (Vec<_>, Vec<_>) = (0..SITES).map(|_| channel()).unzip();
    let (granters, granter_inboxes): (Vec<_>, Vec<_>) = (0..SITES).map(|_| channel()).unzip();
    let (customer, answers) = channel();
    for (me, (orders, requests)) in seller_inboxes.into_iter().zip(granter_inboxes).enumerate() {
        let stock = Arc::new(Mutex::new(Stock { limit: 2, sold: 0 }));
        let (own, other, customer, sellers) =
            (stock.clone(), granters[1 - me].clone(), customer.clone(), sellers.clone());
        thread::spawn(move || seller(me, &own, orders, &other, &customer));
        thread::spawn(move || granter(&stock, requests, &sellers));
    }

    // The customer has at most one order open at each site, and gives back only what it holds.
    let (mut is_busy, mut held) = ([false; SITES], [0_u32; SITES]);
    let wait_for = |site: usize, is_busy: &mut [bool; SITES], held: &mut [u32; SITES]| {
        while is_busy[site] {
            let (from, has_ticket): Answer = answers.recv().expect("the sellers run");
            (is_busy[from], held[from]) = (false, held[from] + u32::from(has_ticket));
        }
    };
    for line in io::stdin().lines().map_while(Result::ok) {
        let (order, site) = line.split_once(' ').expect("an order and a site");
        let site: usize = site.parse().expect("a site");
        wait_for(site, &mut is_busy, &mut held);
        let message = match order {
            "buy" => ToSeller::Buy,
            "give_back" if held[site] > 0 => ToSeller::GiveBack,
            _ => continue,
        };
        (is_busy[site], held[site]) = (true, held[site] - u32::from(order == "give_back"));
        post(order, &sellers[site], message);
    }
    (0..SITES).for_each(|site| wait_for(site, &mut is_busy, &mut held));
}
