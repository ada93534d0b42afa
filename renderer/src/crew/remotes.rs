//! What a crew does only for tracers on other machines, which come and go, and whose speed is less sure.

use super::{Crew, Member, Part, Target};
use crate::Error;
use std::ops::Range;
use std::time::{Duration, Instant};
use tandem_tiles::{Job, Reach};

/// With only servers to draw with: how long all may be away, and how often in a row all may fail.
const LONGEST_ABSENCE: Duration = Duration::from_secs(20);
const MOST_SETBACKS: u32 = 4;
/// Of a long job, one tile in so many is held back for whoever is done first.
const RESERVE: u32 = 4;
/// A further part is worth handing out if it takes this long, and a round trip.
const SHORTEST_PART: Duration = Duration::from_millis(10);
const GLANCE: Duration = Duration::from_millis(2);

impl Crew {
    pub fn has_remotes(&self) -> bool {
        self.members.iter().any(|member| member.tracer.reach() != Reach::Local)
    }

    /// Names the job that will follow the next, with the same tiles and samples, so that servers get both at once.
    pub fn foresee(&mut self, job: &Job) {
        self.foreseen = Some(job.clone());
    }

    /// Tells the splitter who is there, and waits until anyone is. Says whether that was before the job was stopped.
    pub(super) fn muster(&mut self, job: &Job) -> Result<bool, Error> {
        let away_since = Instant::now();
        loop {
            let (mut is_anyone_there, mut excuses) = (false, Vec::new());
            for (index, Member { tracer, failure, .. }) in self.members.iter_mut().enumerate() {
                if tracer.reach() != Reach::Local {
                    *failure = tracer.prepare(&job.snapshot).err();
                }
                let latency = match tracer.reach() {
                    Reach::Local => Some(Duration::ZERO),
                    Reach::Remote { latency } => Some(latency),
                    Reach::Loading => None,
                    Reach::Away(why) => {
                        excuses.push(format!("{}: {why}", tracer.name()));
                        None
                    }
                };
                is_anyone_there |= latency.is_some();
                self.splitter.set_latency(index, latency);
            }
            if is_anyone_there || job.stop.is_requested() {
                return Ok(is_anyone_there);
            }
            if !self.is_patient
                && excuses.len() == self.members.len()
                && (away_since.elapsed() > LONGEST_ABSENCE || self.setbacks >= MOST_SETBACKS)
            {
                return Err(Error(excuses.join("; ")));
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn shortest_part(&self, member: usize) -> Duration {
        match self.members[member].tracer.reach() {
            Reach::Remote { latency } => SHORTEST_PART + latency,
            _ => SHORTEST_PART,
        }
    }

    /// The last of a job's tiles, if it is long enough to be dealt out bit by bit.
    pub(super) fn reserve_of(&self, job: &Job, target: &Target) -> Range<u32> {
        let longest = (0..self.members.len()).map(|member| self.shortest_part(member)).max().unwrap_or_default();
        let time = self.splitter.least_time(job.tiles.len() as f64 * job.samples.len() as f64);
        let is_long = time.is_some_and(|time| time > RESERVE * longest);
        let is_dealt = is_long && self.members.len() > 1 && self.has_remotes() && matches!(target, Target::Host(_));
        job.tiles.end - if is_dealt { job.tiles.len() as u32 / RESERVE } else { 0 }..job.tiles.end
    }

    /// Waits for any of the parts, and gives its place among them.
    pub(super) fn first_done(&mut self, parts: &[Part], job: &Job) -> usize {
        loop {
            let is_done = |part: &Part| {
                let Member { tracer, failure, .. } = &mut self.members[part.member];
                failure.is_some() || job.stop.is_requested() || tracer.is_done()
            };
            if let Some(at) = parts.iter().position(is_done) {
                return at;
            }
            std::thread::sleep(GLANCE);
        }
    }

    /// Takes half of a member's share of the reserve, unless it is too slow to be worth that.
    fn portion(&self, member: usize, job: &Job, reserve: &mut Range<u32>) -> Option<Range<u32>> {
        let (rate, share) = self.splitter.speed_of(member)?;
        let least = self.shortest_part(member).as_secs_f64() * rate / job.samples.len() as f64;
        let fair = share * reserve.len() as f64;
        let count = ((0.5 * fair).max(least).ceil() as u32).min(reserve.len() as u32);
        let is_worth_it = count > 0 && (share > 0.49 || fair >= (0.5 * least).max(1.0));
        is_worth_it.then(|| {
            reserve.start += count;
            reserve.start - count..reserve.start
        })
    }

    /// Sends a server the tiles that are to follow its part, so that it goes on while its answer travels.
    pub(super) fn book(&mut self, part: &mut Part, job: &Job, reserve: &mut Range<u32>) {
        if self.members[part.member].tracer.reach() != Reach::Local {
            part.booked = self.portion(part.member, job, reserve);
            let tracer = &mut self.members[part.member].tracer;
            part.booked.iter().for_each(|tiles| tracer.foresee(Job { tiles: tiles.clone(), ..job.clone() }));
        }
    }

    /// Starts the member that has finished a part on its next.
    pub(super) fn deal(
        &mut self,
        Part { member, booked, .. }: Part,
        job: &Job,
        reserve: &mut Range<u32>,
    ) -> Option<Part> {
        let tiles = booked.or_else(|| self.portion(member, job, reserve))?;
        let Member { tracer, failure, .. } = &mut self.members[member];
        *failure = tracer.start(Job { tiles: tiles.clone(), ..job.clone() }).err();
        let mut part = Part { member, tiles, booked: None, is_timed: false };
        self.book(&mut part, job, reserve);
        Some(part)
    }
}
