//! Sends a file in parts while it is written. An object store shows nothing until the upload is completed, so that
//! waits for [`Upload::publish`]. HDFS gets the file under a hidden name, and renames it then.

use std::{
    io::{self, Write},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use hformat_core::{
    Error, Result, Sink, Source,
    store::{Object, Upload},
};
use object_store::{MultipartUpload, ObjectStoreExt};
use tokio::{
    sync::{OwnedSemaphorePermit, mpsc},
    task::JoinSet,
};

use crate::{client::Place, read::RemoteFile, runtime::Task};

/// The least that S3 takes. It takes 10,000 parts, so their size doubles now and then.
const FIRST_PART: usize = 5 << 20;
const PARTS_OF_ONE_SIZE: usize = 1000;
/// The most that S3 copies in one request.
const LARGEST_COPY: u64 = 5_000_000_000;

type Part = (Vec<u8>, OwnedSemaphorePermit);
/// An upload that has every part, or `None` if it was completed under a hidden name.
type Sent = Option<Box<dyn MultipartUpload>>;

/// Sends parts until the channel closes. After an error nothing is left of them.
async fn send(place: Place, mut parts: mpsc::UnboundedReceiver<Part>, complete: bool) -> Result<Sent> {
    let mut upload = place.client.inner.put_multipart(&place.path).await.map_err(|it| place.explain(it))?;
    let mut sending = JoinSet::new();
    let all = async {
        while let Some((bytes, permit)) = parts.recv().await {
            let part = upload.put_part(bytes.into());
            sending.spawn(async move { part.await.map(|()| drop(permit)) });
            while let Some(sent) = sending.try_join_next() {
                sent??;
            }
        }
        while let Some(sent) = sending.join_next().await {
            sent??;
        }
        if complete { upload.complete().await.map(drop) } else { Ok(()) }
    };
    if let Err(error) = all.await {
        sending.shutdown().await;
        _ = upload.abort().await;
        return Err(place.explain(error));
    }
    Ok((!complete).then_some(upload))
}

/// What a sink and its upload share.
struct Transfer {
    place: Place,
    buffer: Vec<u8>,
    parts_sent: usize,
    size: u64,
    /// `None` once the file has ended.
    parts: Option<mpsc::UnboundedSender<Part>>,
    task: Option<Task<Sent>>,
    outcome: Result<Sent>,
}

impl Transfer {
    fn send_part(&mut self) -> Result<()> {
        let (Some(parts), runtime) = (&self.parts, &self.place.client.runtime) else {
            return self.wait().and(Err(io::Error::other("the upload has ended").into()));
        };
        let permits = runtime.parts.clone();
        let permit = runtime.run(async { permits.acquire_owned().await.map_err(|it| io::Error::other(it).into()) })?;
        self.parts_sent += 1;
        parts.send((std::mem::take(&mut self.buffer), permit)).or_else(|_| self.wait())
    }

    /// Sends the last part, and does not wait for it.
    fn end(&mut self) {
        if self.parts.is_some()
            && (!self.buffer.is_empty() || self.parts_sent == 0)
            && let Err(error) = self.send_part()
        {
            (self.task, self.outcome) = (None, Err(error));
        }
        self.parts = None;
    }

    fn wait(&mut self) -> Result<()> {
        self.parts = None;
        if let Some(task) = self.task.take() {
            self.outcome = task.wait();
        }
        self.outcome.as_ref().map(drop).map_err(Error::clone)
    }
}

#[derive(Clone)]
struct Shared(Arc<Mutex<Transfer>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Transfer> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct PartSink(Shared);

impl Write for PartSink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut transfer = self.0.lock();
        let room = (FIRST_PART << (transfer.parts_sent / PARTS_OF_ONE_SIZE)) - transfer.buffer.len();
        let taken = &bytes[..bytes.len().min(room)];
        transfer.buffer.extend_from_slice(taken);
        transfer.size += taken.len() as u64;
        if taken.len() == room {
            transfer.send_part()?;
        }
        Ok(taken.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for PartSink {
    fn drop(&mut self) {
        self.0.lock().end();
    }
}

struct Multipart {
    transfer: Shared,
    target: Place,
    /// The file's name until it is published, where files are renamed.
    hidden: Option<Place>,
}

impl Upload for Multipart {
    fn finish(&mut self) -> Result<u64> {
        let mut transfer = self.transfer.lock();
        transfer.end();
        transfer.wait().map(|()| transfer.size)
    }

    fn publish(mut self: Box<Self>) -> Result<()> {
        self.finish()?;
        if let Some(hidden) = &self.hidden {
            return rename(hidden, &self.target).map(|()| self.hidden = None);
        }
        let Ok(Some(mut upload)) = std::mem::replace(&mut self.transfer.lock().outcome, Ok(None)) else {
            return Ok(());
        };
        self.target.run(|_, _| async move {
            let completed = upload.complete().await.map(drop);
            if completed.is_err() {
                _ = upload.abort().await;
            }
            completed
        })
    }
}

impl Drop for Multipart {
    fn drop(&mut self) {
        let mut transfer = self.transfer.lock();
        _ = transfer.wait();
        if let Ok(Some(mut upload)) = std::mem::replace(&mut transfer.outcome, Ok(None)) {
            _ = self.target.run(|_, _| async move { upload.abort().await });
        }
        _ = self.hidden.as_ref().map(Place::delete);
    }
}

fn rename(from: &Place, to: &Place) -> Result<()> {
    let from = from.path.clone();
    to.run(|store, to| async move { store.rename(&from, &to).await })
}

pub fn create(target: Place, hidden: Option<Place>) -> (Sink, Box<dyn Upload>) {
    let ((parts, received), place) = (mpsc::unbounded_channel(), hidden.clone().unwrap_or_else(|| target.clone()));
    let named = Place { url: target.url.clone(), ..place.clone() };
    let task = Some(place.client.runtime.start(send(named, received, hidden.is_some())));
    let transfer =
        Transfer { place, buffer: Vec::new(), parts_sent: 0, size: 0, parts: Some(parts), task, outcome: Ok(None) };
    let transfer = Shared(Arc::new(Mutex::new(transfer)));
    (Box::new(PartSink(transfer.clone())), Box::new(Multipart { transfer, target, hidden }))
}

struct Move {
    from: Place,
    to: Place,
    size: u64,
}

impl Upload for Move {
    fn finish(&mut self) -> Result<u64> {
        Ok(self.size)
    }

    fn publish(self: Box<Self>) -> Result<()> {
        rename(&self.from, &self.to)
    }
}

pub fn adopt(from: Place, object: Object, to: Place) -> Result<Box<dyn Upload>> {
    if to.client.renames || object.size <= LARGEST_COPY {
        return Ok(Box::new(Move { from, to, size: object.size }));
    }
    let (mut sink, upload) = create(to, None);
    RemoteFile::open(from, object).copy_to(&mut sink, &|| Ok(())).map(|()| upload)
}

#[cfg(test)]
mod tests {
    use object_store::memory::InMemory;

    use super::*;

    #[test]
    fn a_file_appears_only_when_it_is_published_even_on_a_thread_of_another_runtime() {
        crate::register("test://writing", Arc::new(InMemory::new()));
        let (url, store) = ("test://writing/file", crate::connect("test://writing").unwrap());
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            for size in [0, 1, FIRST_PART, 14 * FIRST_PART + 7] {
                let data = [1, 2, 3, 4, 5, 6, 7].repeat(size / 7 + 1)[..size].to_vec();
                let (mut sink, abandoned) = store.create(url, "test://writing").unwrap();
                sink.write_all(&data).unwrap();
                drop(abandoned);
                let (mut sink, mut upload) = store.create(url, "test://writing").unwrap();
                data.chunks(1_000_003).for_each(|piece| sink.write_all(piece).unwrap());
                assert_eq!((upload.finish().unwrap(), store.head(url).unwrap()), (size as u64, None));
                upload.publish().unwrap();
                assert!(store.get(url).unwrap().unwrap() == data, "{size}");
                store.delete(url).unwrap();
            }
        });
    }
}
