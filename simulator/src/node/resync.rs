//! Answers a batch of the engine's resyncs from the model database.

use ship_fanout::engine::{
    Answer, Engine, Found, Granted, ResyncTask, SnapshotBuilder, Unanswered, ViewReads, Visibility, Xid, inquiry_of,
};

use crate::database::log::Log;
use crate::database::snapshot::Snapshot;

pub fn answer_all(engine: &mut Engine, log: &Log, snapshot: &Snapshot, mut tasks: Vec<ResyncTask>) -> Vec<Answer> {
    engine.review(&mut tasks);
    let (mut answers, mut reads) = (Vec::new(), ViewReads::new(visibility(snapshot), usize::MAX));
    for task in tasks {
        match read(log, snapshot, &mut reads, &task) {
            Ok(granted) => answers.push(granted.into_answer(task)),
            Err(why) => engine.turn_away(task, why),
        }
    }
    answers
}

pub fn visibility(Snapshot { end, running, .. }: &Snapshot) -> Visibility {
    Visibility::new(Xid(*end as u64), running.iter().map(|at| Xid(*at as u64)).collect())
}

fn read(log: &Log, snapshot: &Snapshot, reads: &mut ViewReads, task: &ResyncTask) -> Result<Granted, Unanswered> {
    let mut granted = match task.needs_grants() {
        true => Granted::new(task, snapshot.resync(log, &inquiry_of(task)), |_| None)?,
        false => Granted::unasked(task)?,
    };
    while !reads.advance(task, &mut granted, |_| None)? {
        let answers = reads.wanted().iter().map(|reading| snapshot.read(reading)).collect();
        reads.advance_meanwhile(task, &mut granted);
        reads.supply(answers);
    }
    let account = task.subscriber.account();
    let unread =
        task.held.iter().zip(&mut granted.grants).filter(|(_, (grant, found))| grant.is_scope() && found.is_none());
    for (held, (grant, found)) in unread {
        let (mut builder, chunk) =
            (SnapshotBuilder::new(account), snapshot.rows(task.subscriber.user(), &held.query.subscription));
        builder.push(&grant.scope, &chunk).expect("it was encoded just now").map_err(Unanswered::Failed)?;
        let rows = builder.finish().rows_for(held.query.number, &grant.scope, held.digest.as_deref(), account);
        *found = Some(Found::Rows(rows.map_err(Unanswered::Failed)?));
    }
    Ok(granted)
}
