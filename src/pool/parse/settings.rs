//! The value of each setting.

use super::node::{Node, Shape};
use crate::pool::{Flaw, Invalid, Pacing, Period, Settings, limits};

pub const PACING_FIELDS: &[&str] = &["batch", "interval"];

pub fn set(settings: &mut Settings, field: &str, value: Node) -> Result<(), Invalid> {
    match field {
        "fanout" if value.is_empty() => settings.fanout = Settings::default().fanout,
        "fanout" => settings.fanout = read_fanout(value)?,
        "strategy" => settings.strategy = value.parse()?.unwrap_or_default(),
        "rebalance" => settings.rebalance = value.parse()?.unwrap_or_default(),
        "spread" => settings.spread = value.parse()?.unwrap_or_default(),
        "unlisted" => settings.unlisted = value.parse()?.unwrap_or_default(),
        "overload" => {
            settings.overload = value.parse()?.filter(|&part| part != Settings::USUAL_OVERLOAD)
        }
        "tolerance" => settings.tolerance = value.parse()?,
        "rollout" => settings.rollout = read_pacing(settings.rollout, value)?,
        "lease" => settings.lease = read_lease(value)?,
        _ => return Err(Flaw::UnknownField.because("this is no setting")),
    }
    Ok(())
}

fn read_fanout(value: Node) -> Result<usize, Invalid> {
    let number = value.text()?.parse::<f64>().ok().filter(|number| number.fract() == 0.0);
    let number = number.ok_or_else(|| value.expected("a whole number"))?;
    if !(1.0..=limits::FANOUT as f64).contains(&number) {
        return Err(Flaw::LimitExceeded.because(format_args!("goes from 1 to {}", limits::FANOUT)));
    }
    Ok(number as usize)
}

/// A map changes only the fields that it has, as a patch must.
fn read_pacing(before: Option<Pacing>, value: Node) -> Result<Option<Pacing>, Invalid> {
    let before = before.filter(|_| value.shape() == Shape::Map);
    let (mut batch, mut interval) = (before.map(|pacing| pacing.batch), None);
    value.fields(PACING_FIELDS, |field, value| {
        match field {
            "batch" => batch = value.parse()?,
            _ => interval = Some(value.parse::<Period>()?),
        }
        Ok(())
    })?;
    if batch.is_none() && interval.flatten().is_some() {
        let cure = "a rollout needs a batch: how many lists may change at a time";
        return Err(Flaw::InvalidValue.because(cure).at("batch"));
    }
    let interval = interval.unwrap_or(before.map(|pacing| pacing.interval));
    Ok(batch.map(|batch| Pacing { batch, interval: interval.unwrap_or(Pacing::USUAL_INTERVAL) }))
}

fn read_lease(value: Node) -> Result<Option<Period>, Invalid> {
    match value.parse()? {
        Some(lease) if lease < Settings::SHORTEST_LEASE => {
            Err(value.expected(&format!("at least {}", Settings::SHORTEST_LEASE)))
        }
        lease => Ok(lease),
    }
}
