//! Chooses what each column is for: by an option, or else by its title.

use anyhow::{Context, Result, bail, ensure};
use itertools::{Itertools, chain};

use super::super::labels::label_name;
use super::super::member::Field;
use super::super::source_options::SourceOptions;
use super::table::{Table, titles};
use crate::cli::shared::spreadsheet::{line_of, starts_with_tag};
use crate::pool::{LabelName, quoted};

pub struct Columns {
    pub fields: Vec<(Field, usize)>,
    pub labels: Vec<(LabelName, usize)>,
    pub unused: Vec<usize>,
}

impl Columns {
    pub fn choose(table: &Table, options: &SourceOptions) -> Result<Self> {
        let named = |title: &str| {
            table.column(title)?.with_context(|| {
                format!(
                    "it has no column {}; its columns are {}",
                    quoted(title),
                    titles(&table.header)
                )
            })
        };
        let id = named(&table.header[table.id_column])?;
        let mut fields = Vec::new();
        for field in Field::ALL {
            let column = match options.get(field.name()) {
                Some(title) => Some(named(title)?),
                None => table.column(field.name())?,
            };
            fields.extend(column.map(|column| (field, column)));
        }
        let mut labels = Vec::new();
        for option in options.all("label") {
            let (name, title) = name_and_title(option)?;
            ensure!(
                labels.iter().all(|(other, _)| *other != name),
                "two labels are called `{name}`"
            );
            labels.push((name, named(title)?));
        }
        let used = chain!([id], fields.iter().map(|it| it.1), labels.iter().map(|it| it.1));
        let used = Vec::from_iter(used);
        let is_filled =
            |&it: &usize| !table.header[it].is_empty() || table.values(it).next().is_some();
        let unused = (0..table.header.len()).filter(|it| !used.contains(it)).filter(is_filled);
        let columns = Self { fields, labels, unused: unused.collect() };
        columns.check_tagged_rows(table)?;
        Ok(columns)
    }

    pub fn has(&self, wanted: Field) -> bool {
        self.fields.iter().any(|&(field, _)| field == wanted)
    }

    pub fn note_on_unused(&self, table: &Table) -> Option<String> {
        let titles = self.unused.iter().map(|&column| table.title(column)).join(", ");
        (!titles.is_empty()).then(|| format!("these columns are not used: {titles}"))
    }

    /// Under `zone,id`, the line `#a,db-1` is more likely a comment than a host in the zone `#a`.
    fn check_tagged_rows(&self, table: &Table) -> Result<()> {
        let Some((field, _)) = self.fields.iter().find(|&&(_, at)| at == 0) else { return Ok(()) };
        let Some(row) = table.rows.iter().find(|row| starts_with_tag(row)) else { return Ok(()) };
        bail!(
            "line {}: {} may be a {field} or start a comment; start a comment with `# `, or put the ids first",
            line_of(row),
            quoted(&row[0])
        )
    }
}

/// Reads `label=TITLE`, which also names the label, or `label=NAME=TITLE`.
fn name_and_title(option: &str) -> Result<(LabelName, &str)> {
    if let Some((name, title)) = option.split_once('=') {
        return Ok((name.trim().parse()?, title.trim()));
    }
    let name = label_name(option).ok().filter(|name| option.is_ascii() && !name.steers_scrapes());
    let cure = || format!("{} makes no label's name; write label=NAME={option}", quoted(option));
    Ok((name.with_context(cure)?, option))
}
