//! Strongly connected components, by Tarjan's algorithm without recursion.
//!
//! `petgraph::algo::tarjan_scc` is recursive, so a long path overflows the stack; docs/architecture.md has the figure.

/// Shows each component to `visit`, with a test of whether a node that the component has an edge to lies in it.
pub fn each_component<I: Iterator<Item = usize>>(
    count: usize,
    successors: impl Fn(usize) -> I,
    mut visit: impl FnMut(&[u32], &dyn Fn(u32) -> bool),
) {
    const DONE: u32 = u32::MAX;
    // A node's place on the stack, from 1; 0 before it is seen, and `DONE` once its component has been visited.
    let (mut places, mut stack, mut path) = (vec![0_u32; count], Vec::new(), Vec::new());
    for root in 0..count {
        let mut entered = (places[root] == 0).then_some(root);
        loop {
            if let Some(node) = entered.take() {
                stack.push(node as u32);
                places[node] = stack.len() as u32;
                path.push((places[node], places[node], successors(node)));
            }
            // Each node on the path has its place, the lowest that it is known to reach, and its remaining edges.
            let Some(&mut (place, ref mut lowest, ref mut edges)) = path.last_mut() else { break };
            match edges.next() {
                Some(next) if places[next] == 0 => entered = Some(next),
                Some(next) => *lowest = places[next].min(*lowest),
                None => {
                    let lowest = *lowest;
                    path.pop();
                    path.last_mut().into_iter().for_each(|outer| outer.1 = lowest.min(outer.1));
                    if lowest == place {
                        visit(&stack[place as usize - 1..], &|node| places[node as usize] != DONE);
                        stack.drain(place as usize - 1..).for_each(|node| places[node as usize] = DONE);
                    }
                }
            }
        }
    }
}

/// For each node, a node that stands for its component.
pub fn components<I: Iterator<Item = usize>>(count: usize, successors: impl Fn(usize) -> I) -> Vec<usize> {
    let mut firsts = vec![0; count];
    each_component(count, successors, |all, _| all.iter().for_each(|&node| firsts[node as usize] = all[0] as usize));
    firsts
}
