//! Reads a file in few requests: near ranges together, large ones in parts at once, and a steady reader's next early.

use std::{
    collections::VecDeque,
    fmt,
    ops::Range,
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use hformat_core::{Error, Result, Source, store::Object};
use object_store::GetOptions;

use crate::{
    client::{Place, object},
    runtime::Task,
};

/// Up to this size a file is fetched whole, in one request.
const SMALL_FILE: u64 = 512 << 10;
/// Enough for a magic and most headers, and for most footers.
const HEAD: u64 = 4 << 10;
const TAIL: u64 = 64 << 10;
/// Fetching a gap of this size costs less than another request.
const WIDEST_GAP: u64 = 32 << 10;
const PART: u64 = 4 << 20;
const PARTS_AT_ONCE: usize = 16;
/// Readers of row formats take windows of one size, each from within the last. Smaller reads are not taken for these.
const SMALLEST_WINDOW: u64 = 1 << 20;
const BLOCKS_AHEAD: u64 = 6;

/// The bytes of some ranges, in order and apart.
type Pieces = Vec<(u64, Bytes)>;

/// Ranges that are on their way, or have come.
struct Early {
    ranges: Vec<Range<u64>>,
    task: Mutex<Option<Task<Pieces>>>,
    pieces: OnceLock<Result<Pieces>>,
}

#[derive(Default)]
struct Window {
    last: Range<u64>,
    /// Consecutive, one range each.
    blocks: VecDeque<Early>,
}

pub struct RemoteFile {
    place: Place,
    object: Object,
    ends: Early,
    window: Mutex<Window>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn parts(range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    range.clone().step_by(PART as usize).map(move |start| start..range.end.min(start + PART))
}

/// The requests that cover some ranges.
fn requests(ranges: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut spans: Vec<_> = ranges.iter().filter(|range| !range.is_empty()).cloned().collect();
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|later, earlier| {
        let is_near = later.start <= earlier.end + WIDEST_GAP;
        earlier.end = if is_near { earlier.end.max(later.end) } else { earlier.end };
        is_near
    });
    spans.into_iter().flat_map(parts).collect()
}

/// A range that the pieces cover. It is copied only if it lies in several.
fn cut(pieces: &[(u64, Bytes)], range: &Range<u64>) -> Bytes {
    let first = pieces.partition_point(|(start, bytes)| start + bytes.len() as u64 <= range.start);
    let overlapping = pieces[first..].iter().take_while(|(start, _)| *start < range.end);
    let slice = |(start, bytes): &(u64, Bytes)| {
        bytes.slice(range.start.saturating_sub(*start) as usize..bytes.len().min((range.end - start) as usize))
    };
    match &overlapping.map(slice).collect::<Vec<_>>()[..] {
        [one] => one.clone(),
        several => several.concat().into(),
    }
}

async fn fetch(place: Place, listed: Object, requests: Vec<Range<u64>>) -> Result<Pieces> {
    let place = &place;
    let request = |range: Range<u64>| async move {
        let options = GetOptions::default().with_range(Some(range.clone()));
        let response = place.client.inner.get_opts(&place.path, options).await.map_err(|it| place.explain(it))?;
        let now = object(&response.meta);
        let bytes = response.bytes().await.map_err(|it| place.explain(it))?;
        if (now.version, now.size, bytes.len() as u64) != (listed.version, listed.size, range.end - range.start) {
            return Err(Error::changed().in_file(&place.url));
        }
        Ok((range.start, bytes))
    };
    let requests: Vec<_> = requests.into_iter().map(request).collect();
    stream::iter(requests).buffered(PARTS_AT_ONCE).try_collect().await
}

impl Early {
    fn start(place: &Place, object: Object, ranges: Vec<Range<u64>>) -> Self {
        let task = place.client.runtime.start(fetch(place.clone(), object, requests(&ranges)));
        Self { ranges, task: Mutex::new(Some(task)), pieces: OnceLock::new() }
    }

    fn covers(&self, range: &Range<u64>) -> bool {
        range.is_empty() || self.ranges.iter().any(|own| own.start <= range.start && range.end <= own.end)
    }

    fn pieces(&self) -> Result<&Pieces> {
        let wait = || lock(&self.task).take().map_or(Ok(Vec::new()), Task::wait);
        self.pieces.get_or_init(wait).as_ref().map_err(Error::clone)
    }
}

impl RemoteFile {
    pub fn open(place: Place, object: Object) -> Self {
        let size = object.size;
        let ends = if size <= SMALL_FILE { [0..size, 0..0] } else { [0..HEAD, size - TAIL..size] };
        Self { ends: Early::start(&place, object, ends.into()), place, object, window: Mutex::default() }
    }

    /// Serves a window that follows the one before, and asks for those after it.
    fn next_window(&self, range: &Range<u64>) -> Result<Option<Bytes>> {
        let (mut window, length) = (lock(&self.window), range.end - range.start);
        let last = std::mem::replace(&mut window.last, range.clone());
        let is_alike = length == last.end - last.start || range.end == self.object.size && !window.blocks.is_empty();
        if !is_alike || !(last.start + 1..=last.end).contains(&range.start) {
            window.blocks.clear();
            return Ok(None);
        }
        window.blocks.retain(|block| block.ranges[0].end > range.start);
        let next = window.blocks.back().map_or(range.start, |block| block.ranges[0].end);
        let ahead = range.end + BLOCKS_AHEAD * PART;
        let new = parts(next..self.object.size).take_while(|block| block.start < ahead);
        window.blocks.extend(new.map(|block| Early::start(&self.place, self.object, vec![block])));
        let needed = window.blocks.iter().take_while(|block| block.ranges[0].start < range.end);
        let pieces: Vec<&Pieces> = needed.map(Early::pieces).collect::<Result<_>>()?;
        Ok(Some(cut(&pieces.into_iter().flatten().cloned().collect::<Pieces>(), range)))
    }
}

impl fmt::Debug for RemoteFile {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.place.fmt(out)
    }
}

impl Source for RemoteFile {
    fn name(&self) -> &str {
        &self.place.url
    }

    fn size(&self) -> u64 {
        self.object.size
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        if let [range] = ranges
            && range.end - range.start >= SMALLEST_WINDOW
            && let Some(bytes) = self.next_window(range)?
        {
            return Ok(vec![bytes]);
        }
        let cut_all = |pieces: &Pieces| ranges.iter().map(|range| cut(pieces, range)).collect();
        if ranges.iter().all(|range| self.ends.covers(range)) {
            return self.ends.pieces().map(cut_all);
        }
        Ok(cut_all(&self.place.client.runtime.run(fetch(self.place.clone(), self.object, requests(ranges)))?))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use object_store::memory::InMemory;
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn near_ranges_are_joined_and_long_ones_divided() {
        let far = 10 * PART;
        let ranges = [far..far + PART + 1, 100..200, 0..10, 5..5, 150..160];
        assert_eq!(requests(&ranges), [0..200, far..far + PART, far + PART..far + PART + 1]);
    }

    #[test]
    fn any_ranges_and_windows_give_the_files_bytes_until_it_is_replaced() {
        crate::register("test://reading", Arc::new(InMemory::new()));
        let (url, mut random) = ("test://reading/file", StdRng::seed_from_u64(1));
        let store = crate::connect(url).unwrap();
        for size in [0, 1000, SMALL_FILE + 1, 9 * PART + 5] {
            let data: Vec<u8> = (0..size.div_ceil(4) as u32).flat_map(u32::to_le_bytes).take(size as usize).collect();
            store.put(url, data.clone(), true).unwrap();
            let file = store.open(url, store.head(url).unwrap().unwrap()).unwrap();
            let check = |ranges: &[Range<u64>]| {
                let expected = ranges.iter().map(|it| &data[it.start as usize..it.end as usize]);
                assert!(file.read_ranges(ranges).unwrap().iter().eq(expected), "{ranges:?} of {size}");
            };
            for count in 0..20 {
                let range = |_| {
                    let start = random.random_range(0..=size);
                    start..size.min(start + (random.random_range(0..2 * PART) >> random.random_range(0..24)))
                };
                check(&Vec::from_iter((0..count % 5).map(range)));
            }
            let mut start = 0;
            while start < size {
                check(std::slice::from_ref(&(start..size.min(start + 3 * SMALLEST_WINDOW))));
                start += random.random_range(1..=3 * SMALLEST_WINDOW + 1000);
            }
            if size > SMALL_FILE {
                store.put(url, data.clone(), true).unwrap();
                assert!(file.read(HEAD..HEAD + 1).unwrap_err().cause().contains("changed"));
            }
        }
    }
}
