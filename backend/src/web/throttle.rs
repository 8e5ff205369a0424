//! Slows down guesses at a token.
//!
//! There is one queue for the whole server, since on loopback and behind a proxy every client has the same address.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// The time between two refusals.
const INTERVAL: Duration = Duration::from_millis(250);
/// The longest wait, so that a flood of guesses neither holds its connections for long nor has a lasting effect.
const MAX_WAIT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Throttle {
    /// When the last wrong guess in the queue is answered.
    busy_until: Mutex<Option<Instant>>,
}

impl Throttle {
    /// Waits until the client may learn whether its token was right. A guess counts even if the client hangs up.
    pub async fn wait(&self, is_right: bool) {
        let delay = self.delay(is_right, Instant::now());
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
    }

    fn delay(&self, is_right: bool, now: Instant) -> Duration {
        let mut busy_until = self.busy_until.lock().unwrap_or_else(PoisonError::into_inner);
        let backlog = busy_until.map_or(Duration::ZERO, |until| until.saturating_duration_since(now));
        if is_right {
            // The right token skips the queue, so that a guesser cannot lock anyone out. While guesses are queued it
            // still waits one interval. Otherwise a guesser would not need to wait for a refusal: any answer that
            // did not come at once would be one.
            return if backlog.is_zero() { Duration::ZERO } else { INTERVAL };
        }
        let delay = (backlog + INTERVAL).min(MAX_WAIT);
        *busy_until = Some(now + delay);
        delay
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parallel_guesses_are_answered_one_at_a_time() {
        let throttle = Throttle::default();
        let now = Instant::now();
        let delays = [(); 3].map(|()| throttle.delay(false, now));
        assert_eq!(delays, [INTERVAL, 2 * INTERVAL, 3 * INTERVAL]);
    }

    #[test]
    fn a_flood_delays_the_right_token_by_one_interval_and_only_while_it_lasts() {
        let throttle = Throttle::default();
        let now = Instant::now();
        assert_eq!(throttle.delay(true, now), Duration::ZERO);
        let longest = (0..10_000).map(|_| throttle.delay(false, now)).max();
        assert_eq!(longest, Some(MAX_WAIT));
        assert_eq!(throttle.delay(true, now), INTERVAL);
        assert_eq!(throttle.delay(true, now + MAX_WAIT), Duration::ZERO);
        assert_eq!(throttle.delay(false, now + MAX_WAIT), INTERVAL);
    }
}
