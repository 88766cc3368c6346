use std::{
    fs,
    process::Stdio,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::Warehouse;

const KILLS: u32 = 200;
const PARTITIONS: u32 = 3;

/// The ids in the visible files, read without hformat.
fn ids(at: &Warehouse) -> Vec<u32> {
    let text = |file: &String| fs::read_to_string(at.path("t").join(file)).unwrap();
    let all: String =
        at.files("t").iter().filter(|file| !file.starts_with('.') && !file.contains("/.")).map(text).collect();
    let mut ids: Vec<u32> = all.lines().map(|line| line.parse().unwrap()).collect();
    ids.sort_unstable();
    ids
}

/// Adds a file of one row, as Hive does or else straight in place. It tries again if its folder has just gone.
fn add(at: &Warehouse, id: u32) {
    let (path, staged) = (at.path(&format!("t/k={}/part-{id}", id % PARTITIONS)), at.path("staged"));
    let attempt = || match id % 2 {
        0 => fs::write(&staged, format!("{id}\n")).and_then(|()| fs::rename(&staged, &path)),
        _ => fs::write(&path, format!("{id}\n")),
    };
    attempt().or_else(|_| attempt()).unwrap();
}

#[test]
fn runs_killed_at_random_beside_a_writer_lose_and_repeat_nothing() {
    let (at, mut random) = (Warehouse::new(), StdRng::seed_from_u64(5));
    (0..PARTITIONS).for_each(|key| fs::create_dir_all(at.path(&format!("t/k={key}"))).unwrap());
    let (mut next, mut killed, mut journalled, mut span) = (0, 0, 0, Duration::from_millis(20));
    while killed < KILLS {
        (next..next + 12).for_each(|id| add(&at, id));
        next += 12;
        let (settled, running) = (ids(&at), AtomicBool::new(true));
        let mut child = at.command("concatenate t").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let deadline = Instant::now() + span.mul_f64(random.random());
        thread::scope(|scope| {
            scope.spawn(|| {
                while running.load(Ordering::SeqCst) {
                    add(&at, next);
                    next += 1;
                    thread::sleep(span / 16);
                }
            });
            thread::sleep(deadline.saturating_duration_since(Instant::now()));
            child.kill().unwrap();
            running.store(false, Ordering::SeqCst);
        });
        // The delays follow the length of a run, on any machine.
        let was_killed = child.wait().unwrap().code().is_none();
        (killed, span) = (killed + u32::from(was_killed), span.mul_f64(if was_killed { 1.03 } else { 0.85 }));
        journalled += u32::from(at.files("t").iter().any(|it| it.ends_with("/journal") || it.ends_with("/settled")));
        let now = ids(&at);
        assert!(now.windows(2).all(|pair| pair[0] < pair[1]), "a row is repeated after {killed} kills");
        assert!(settled.iter().all(|id| now.binary_search(id).is_ok()), "a row is missing after {killed} kills");
    }
    at.ok("concatenate t");
    assert_eq!(ids(&at), (0..next).collect::<Vec<_>>());
    assert_eq!(at.files("t").len(), PARTITIONS as usize);
    assert!(journalled > 0, "no kill came in the middle of a swap");
    println!("{killed} kills, {journalled} with a journal on the disk, {next} files");
}
