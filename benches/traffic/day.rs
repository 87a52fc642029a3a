//! A made-up day of a fleet's traffic.

use std::f64::consts::TAU;

use fastrand::Rng;

pub const SAMPLES_AN_HOUR: usize = 12;
pub const SAMPLES: usize = 24 * SAMPLES_AN_HOUR;

#[derive(Clone, Copy)]
pub enum Sizes {
    /// Sizes follow a power law with the exponent 1.5, so a few hosts dwarf the rest.
    Pareto,
    /// The logarithms of the sizes are normal, with this standard deviation.
    LogNormal(f64),
}

pub struct Day {
    hosts: Vec<Host>,
    /// Each sample is off by up to this part, either way.
    noise: f64,
    rng: Rng,
}

struct Host {
    size: f64,
    /// Its traffic swings this far around its size over the day.
    swing: f64,
    peak_hour: f64,
    /// From this hour on, it grows tenfold within one hour.
    grows_at: Option<f64>,
}

impl Day {
    /// Each host swings by 30% to 50%, and peaks within 90 minutes of its region's evening. One in
    /// a hundred grows tenfold.
    pub fn new(producers: usize, sizes: Sizes, regions: usize, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let host = |number: usize| Host {
            size: sizes.draw(&mut rng),
            swing: 0.3 + 0.2 * rng.f64(),
            peak_hour: 17.0 + 3.0 * rng.f64() + (number % regions * 24 / regions) as f64,
            grows_at: number.is_multiple_of(100).then(|| 1.0 + 20.0 * rng.f64()),
        };
        Self { hosts: (0..producers).map(host).collect(), noise: 0.1, rng }
    }

    /// Takes away the cycle and the growth, and leaves this much noise.
    pub fn with_only_noise(mut self, noise: f64) -> Self {
        self.hosts.iter_mut().for_each(|host| (host.swing, host.grows_at) = (0.0, None));
        Self { noise, ..self }
    }

    pub fn sizes(&self) -> Vec<f64> {
        self.hosts.iter().map(|host| host.size).collect()
    }

    /// Returns what each host really sends at a sample, noise included.
    pub fn traffic_at(&mut self, sample: usize) -> Vec<f64> {
        let hour = sample as f64 / SAMPLES_AN_HOUR as f64;
        let sent = |host: &Host| {
            let cycle = 1.0 + host.swing * (TAU * (hour - host.peak_hour) / 24.0).cos();
            let growth = host.grows_at.map_or(1.0, |at| 10_f64.powf((hour - at).clamp(0.0, 1.0)));
            host.size * cycle * growth * (1.0 + self.noise * (2.0 * self.rng.f64() - 1.0))
        };
        self.hosts.iter().map(sent).collect()
    }
}

impl Sizes {
    fn draw(self, rng: &mut Rng) -> f64 {
        let uniform = 1.0 - rng.f64();
        match self {
            Self::Pareto => uniform.powf(-1.0 / 1.5),
            // This is the transform of Box and Muller.
            Self::LogNormal(deviation) => {
                (deviation * (-2.0 * uniform.ln()).sqrt() * (TAU * rng.f64()).cos()).exp()
            }
        }
    }
}
