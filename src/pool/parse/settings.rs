//! This file reads the value of each setting, for a whole document and for a patch alike.

use super::syntax::{Node, Shape};
use crate::pool::error::{Flaw, Invalid};
use crate::pool::settings::Settings;
use crate::pool::value::{Health, Pacing, Period};
use crate::pool::{fields, limits};

/// Sets one setting. An empty `value` resets it, except that `{}` leaves `rollout` and `health`
/// as they are.
pub fn set(settings: &mut Settings, field: &str, value: Node) -> Result<(), Invalid> {
    match field {
        "fanout" => settings.fanout = read_fanout(value)?,
        "strategy" => settings.strategy = value.parse()?.unwrap_or_default(),
        "rebalance" => settings.rebalance = value.parse()?.unwrap_or_default(),
        "spread" => settings.spread = value.parse()?.unwrap_or_default(),
        "unlisted" => settings.unlisted = value.parse()?.unwrap_or_default(),
        "self" => settings.self_in_list = value.parse()?.unwrap_or_default(),
        // The default is held as `None`, so that spelling it out gives the same document.
        "overload" => {
            settings.overload = value.parse()?.filter(|&part| part != Settings::DEFAULT_OVERLOAD)
        }
        "tolerance" => settings.tolerance = value.parse()?,
        "rollout" => settings.rollout = read_pacing(settings.rollout, value)?,
        "lease" => settings.lease = read_lease(value)?,
        "health" => settings.health = read_health(settings.health, value)?,
        _ => return Err(Flaw::UnknownField.because("this is no setting")),
    }
    Ok(())
}

pub fn read_fanout(value: Node) -> Result<usize, Invalid> {
    Ok(read_count(value, limits::FANOUT)?.unwrap_or(Settings::default().fanout))
}

fn read_count(value: Node, most: usize) -> Result<Option<usize>, Invalid> {
    if value.is_empty() {
        return Ok(None);
    }
    let number = value.text()?.parse::<f64>().ok().filter(|number| number.fract() == 0.0);
    let number = number.ok_or_else(|| value.expected("a whole number"))?;
    if !(1.0..=most as f64).contains(&number) {
        return Err(Flaw::LimitExceeded.because(format_args!("goes from 1 to {most}")));
    }
    Ok(Some(number as usize))
}

/// Reads the setting `rollout`. A map changes only the fields that it has, as a merge patch must.
fn read_pacing(before: Option<Pacing>, value: Node) -> Result<Option<Pacing>, Invalid> {
    let kept = if value.shape() == Shape::Map { before } else { None };
    let mut batch = kept.map(|pacing| pacing.batch);
    let mut interval = kept.map(|pacing| pacing.interval);
    let mut gives_interval = false;
    value.fields(fields::ROLLOUT, |field, value| {
        if field == "batch" {
            batch = value.parse()?;
        } else {
            interval = value.parse()?;
            gives_interval = interval.is_some();
        }
        Ok(())
    })?;
    if gives_interval && batch.is_none() {
        let detail = "a rollout needs a batch: how many lists may change at a time";
        return Err(Flaw::InvalidValue.because(detail).at("batch"));
    }
    let interval = interval.unwrap_or(Pacing::DEFAULT_INTERVAL);
    Ok(batch.map(|batch| Pacing { batch, interval }))
}

fn read_lease(value: Node) -> Result<Option<Period>, Invalid> {
    match value.parse()? {
        Some(lease) if lease < Settings::SHORTEST_LEASE => {
            Err(value.expected(&format!("at least {}", Settings::SHORTEST_LEASE)))
        }
        lease => Ok(lease),
    }
}

/// Reads the setting `health`, which is a boolean or a map. A map changes only the fields that it
/// has.
fn read_health(before: Option<Health>, value: Node) -> Result<Option<Health>, Invalid> {
    if value.is_empty() {
        return Ok(before.filter(|_| value.shape() == Shape::Map));
    }
    let (mut health, usual) = (before.unwrap_or_default(), Health::default());
    if value.shape() == Shape::Scalar {
        return Ok(value.boolean("true, false, or a map such as {after: 10s}")?.then_some(usual));
    }
    value.fields(fields::HEALTH, |field, value| {
        match field {
            "after" => health.after = value.parse()?.unwrap_or(usual.after),
            "back" => health.back = value.parse()?.unwrap_or(usual.back),
            "max_down" => health.max_down = value.parse()?.unwrap_or(usual.max_down),
            _ => {
                health.reporters = read_count(value, limits::REPORTERS)?.unwrap_or(usual.reporters)
            }
        }
        Ok(())
    })?;
    Ok(Some(health))
}
