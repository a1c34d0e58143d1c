use super::Format;
use crate::model::memory::{Heap, HeapSnapshot};
use crate::model::profile::{NodeId, Profile};

/// What the format of this name makes of these bytes, which it must recognise.
pub fn outline_of(name: &str, bytes: impl AsRef<[u8]>) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let found = Format::detect(file.path()).unwrap();
    assert_eq!(found.name, name);
    match found.read_profile(file.path(), &Default::default()) {
        Ok(read) => crate::model::builder::outline(&read.profile),
        Err(error) => error.to_string().replace(file.path().to_str().unwrap(), "FILE"),
    }
}

#[test]
fn utf16_without_a_mark_is_refused_with_the_remedy() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, Vec::from_iter("main;parse 70\n".encode_utf16().flat_map(u16::to_le_bytes))).unwrap();
    assert!(Format::detect(file.path()).is_err_and(|error| error.to_string().contains("with a byte-order mark")));
}

/// Innermost first, with the lines.
pub fn stack_text(profile: &Profile, leaf: NodeId) -> String {
    let frame = |node: NodeId| {
        let location = &profile[profile[node].location];
        let place = location.source.map(|it| format!("@{}:{}", profile[it.file], it.line));
        format!("{}{}", profile[location.function].name, place.unwrap_or_default())
    };
    profile.stack(leaf).map(frame).collect::<Vec<_>>().join(" < ")
}

/// Who holds the peak and the end, and who allocates.
pub fn heap_text(profile: &Profile, heap: &Heap) -> String {
    let rows = |amounts: &[(NodeId, u64)]| -> String {
        amounts.iter().map(|&(stack, amount)| format!("\n  {amount} {}", stack_text(profile, stack))).collect()
    };
    let held =
        |snapshot: Option<&HeapSnapshot>| rows(snapshot.and_then(|it| it.holders.as_deref()).unwrap_or_default());
    let blocks: Vec<_> = heap.allocated.iter().filter_map(|&(stack, _, blocks)| Some((stack, blocks?))).collect();
    format!(
        "{:?}, cut short: {}\npeak:{}\nend:{}\nblocks:{}\nshort-lived:{}",
        heap.program,
        heap.is_cut_short,
        held(heap.snapshots.iter().max_by_key(|it| it.heap)),
        held(heap.snapshots.last()),
        rows(&blocks),
        rows(heap.short_lived.as_deref().unwrap_or_default())
    )
}
