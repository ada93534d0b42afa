//! Groups items that are joined in pairs, by union-find.

/// Returns the lowest index in each item's group.
pub fn group(count: usize, pairs: impl IntoIterator<Item = [u32; 2]>) -> Vec<u32> {
    let mut parents = Vec::from_iter(0..count as u32);
    for pair in pairs {
        let [first, second] = pair.map(|item| find_root(&mut parents, item));
        parents[first.max(second) as usize] = first.min(second);
    }
    (0..count as u32).map(|item| find_root(&mut parents, item)).collect()
}

fn find_root(parents: &mut [u32], mut item: u32) -> u32 {
    while parents[item as usize] != item {
        parents[item as usize] = parents[parents[item as usize] as usize];
        item = parents[item as usize];
    }
    item
}

/// The members of each group, given what [`group`] returned.
pub fn members(roots: &[u32]) -> Vec<Vec<u32>> {
    let mut items = Vec::from_iter(0..roots.len() as u32);
    items.sort_by_key(|&item| roots[item as usize]);
    items.chunk_by(|&a, &b| roots[a as usize] == roots[b as usize]).map(Vec::from).collect()
}
