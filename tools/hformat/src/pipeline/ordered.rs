//! Runs jobs on many threads and gives their items in order, within a memory budget.
//!
//! A feeder thread takes jobs from their iterator, which may itself be slow (it inflates gzip text). A job that is over
//! budget is parked, not blocked, so workers never wait and any number of streams can share them.

use std::{
    collections::VecDeque,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
};

use hformat_core::Result;

use super::{STACK_SIZE, Stream, Workers, guarded};

/// Work that gives items, each with its weight in bytes.
pub(crate) struct Job<T> {
    /// The bytes that it holds until it ends.
    pub weight: usize,
    pub items: Stream<(T, usize)>,
}

impl<T: 'static> Job<T> {
    /// A job that makes one item out of `weight` bytes, and whose item is taken to weigh a part of that.
    pub(crate) fn single(weight: usize, work: impl FnOnce() -> Result<T> + Send + 'static) -> Self {
        Self { weight, items: Box::new(std::iter::once_with(move || Ok((work()?, weight / 2)))) }
    }
}

struct Slot<T> {
    ready: VecDeque<Result<(T, usize)>>,
    parked: Option<Job<T>>,
    done: bool,
}

struct State<T> {
    slots: VecDeque<Slot<T>>,
    /// The number of the job in the first slot.
    first: usize,
    held: usize,
    /// The weight of the latest item, which stands for those still being made.
    latest: usize,
    fed: bool,
    abandoned: bool,
}

struct Shared<T> {
    state: Mutex<State<T>>,
    item_ready: Condvar,
    room_made: Condvar,
    workers: Workers,
    budget: usize,
}

impl<T> State<T> {
    /// The first job always may, or the stream would stall; two items ahead keep it busy.
    fn may_continue(&self, index: usize, budget: usize) -> bool {
        self.held < budget || index == 0 && self.slots[0].ready.len() < 2
    }
}

impl<T: Send + 'static> Shared<T> {
    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn feed(self: Arc<Self>, mut jobs: Stream<Job<T>>) {
        let threads = self.workers.threads();
        let full = |state: &mut State<T>| {
            let expected = state.held + state.slots.iter().filter(|slot| !slot.done).count() * state.latest;
            !state.abandoned && (state.slots.len() > 2 * threads || state.slots.len() >= 2 && expected >= self.budget)
        };
        while !self.room_made.wait_while(self.lock(), full).is_ok_and(|state| state.abandoned) {
            let Some(job) = guarded(|| jobs.next().transpose()).transpose() else { break };
            let failed = job.is_err();
            let job = job.unwrap_or_else(|error| Job { weight: 0, items: Box::new(std::iter::once(Err(error))) });
            let mut state = self.lock();
            state.held += job.weight;
            state.slots.push_back(Slot { ready: VecDeque::new(), parked: None, done: false });
            self.start(state.first + state.slots.len() - 1, job);
            if failed {
                break;
            }
        }
        self.lock().fed = true;
        self.item_ready.notify_one();
    }

    fn start(self: &Arc<Self>, number: usize, job: Job<T>) {
        let shared = self.clone();
        self.workers.pool.spawn_fifo(move || shared.work(number, job));
    }

    fn work(&self, number: usize, mut job: Job<T>) {
        while !self.lock().abandoned {
            let item = guarded(|| job.items.next().transpose()).transpose();
            let done = !matches!(item, Some(Ok(_))) || job.items.size_hint().1 == Some(0);
            let mut state = self.lock();
            let index = number - state.first;
            if let Some(Ok((_, weight))) = item {
                (state.held, state.latest) = (state.held + weight, weight);
            }
            state.slots[index].ready.extend(item);
            state.slots[index].done = done;
            if index == 0 {
                self.item_ready.notify_one();
            }
            if done {
                state.held -= job.weight;
                return self.room_made.notify_one();
            }
            if !state.may_continue(index, self.budget) {
                state.slots[index].parked = Some(job);
                return;
            }
        }
    }

    fn resume_parked(self: &Arc<Self>, state: &mut State<T>) {
        for index in 0..state.slots.len() {
            if state.may_continue(index, self.budget)
                && let Some(job) = state.slots[index].parked.take()
            {
                self.start(state.first + index, job);
            }
        }
        self.room_made.notify_one();
    }
}

struct Ordered<T: Send + 'static>(Arc<Shared<T>>);

impl<T: Send + 'static> Iterator for Ordered<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        let mut state = self.0.lock();
        while !(state.abandoned || state.fed && state.slots.is_empty()) {
            let (item, done) =
                state.slots.front_mut().map_or((None, false), |slot| (slot.ready.pop_front(), slot.done));
            if let Some(item) = item {
                state.held -= item.as_ref().map_or(0, |(_, weight)| *weight);
                state.abandoned = item.is_err();
                self.0.resume_parked(&mut state);
                return Some(item.map(|(item, _)| item));
            } else if done {
                state.slots.pop_front();
                state.first += 1;
                self.0.resume_parked(&mut state);
            } else {
                state = self.0.item_ready.wait(state).unwrap_or_else(PoisonError::into_inner);
            }
        }
        None
    }
}

impl<T: Send + 'static> Drop for Ordered<T> {
    fn drop(&mut self) {
        self.0.lock().abandoned = true;
        self.0.room_made.notify_one();
    }
}

/// With one thread, jobs run where their items are asked for.
fn inline<T: 'static>(jobs: Stream<Job<T>>) -> impl Iterator<Item = Result<T>> + Send {
    let failed = |error| Box::new(std::iter::once_with(|| Err(error))) as Stream<_>;
    let mut items = Some(jobs.flat_map(move |job| job.map_or_else(failed, |job| job.items)));
    std::iter::from_fn(move || {
        let item = guarded(|| items.as_mut().and_then(Iterator::next).transpose()).transpose()?;
        items.take_if(|_| item.is_err());
        Some(item.map(|(item, _)| item))
    })
}

impl Workers {
    /// The items of all jobs, in order. Jobs run ahead until they hold one `share`th of the memory.
    pub(crate) fn ordered<T: Send + 'static>(&self, share: usize, jobs: Stream<Job<T>>) -> Stream<T> {
        if self.threads() == 1 {
            return Box::new(inline(jobs));
        }
        let shared = Arc::new(Shared {
            state: Mutex::new(State {
                slots: VecDeque::new(),
                first: 0,
                held: 0,
                latest: 0,
                fed: false,
                abandoned: false,
            }),
            item_ready: Condvar::new(),
            room_made: Condvar::new(),
            workers: self.clone(),
            budget: self.memory / share,
        });
        let feeder = shared.clone();
        match std::thread::Builder::new().stack_size(STACK_SIZE).spawn(move || feeder.feed(jobs)) {
            Ok(_) => Box::new(Ordered(shared)),
            Err(error) => Box::new(std::iter::once(Err(error.into()))),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use hformat_core::Error;

    use super::*;
    use crate::Context;

    fn workers(threads: usize) -> Workers {
        Workers::start(&Context { threads: threads.try_into().unwrap(), memory: Some(100), ..Context::default() })
            .unwrap()
    }

    #[test]
    fn long_jobs_come_in_order_and_stay_within_the_budget() {
        for threads in [1, 2, 7] {
            let made = Arc::new(AtomicUsize::new(0));
            let counter = made.clone();
            let job = move |number: usize| {
                let counter = counter.clone();
                let items = (0..number % 5 * 40).inspect(move |_| _ = counter.fetch_add(1, Ordering::SeqCst));
                Ok(Job { weight: 0, items: Box::new(items.map(move |item| Ok(((number, item), 10)))) })
            };
            let expected = (0..50).flat_map(|number| (0..number % 5 * 40).map(move |item| (number, item)));
            let mut found = workers(threads).ordered(1, Box::new((0..50).map(job)));
            for (taken, expected) in expected.enumerate() {
                assert_eq!(found.next().unwrap().unwrap(), expected, "{threads} threads");
                assert!(made.load(Ordering::SeqCst) <= taken + 10 + 4 * threads + 4, "{threads} threads");
            }
            assert!(found.next().is_none());
        }
    }

    #[test]
    fn the_first_failure_in_order_ends_the_stream() {
        for threads in [1, 4] {
            let job = |number| match number {
                9 => Err(Error::corrupt("too late")),
                _ => Ok(Job::single(1, move || if number == 3 { panic!("index out of range") } else { Ok(number) })),
            };
            let items: Vec<_> = workers(threads).ordered(1, Box::new((0..).map(job))).collect();
            assert_eq!(items.len(), 4, "{threads} threads");
            assert!(items[3].as_ref().unwrap_err().cause().contains("index out of range"));
        }
    }
}
