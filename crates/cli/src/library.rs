//! `throng library`.

use anyhow::Result;
use serde_json::{json, to_value};
use throng_repo::{Listed, ListedParameter, ListedTable, Repository};

use crate::args::Library;
use crate::terminal::{harmless, say};

pub fn library(repository: &Repository, arguments: &Library) -> Result<()> {
    let networks = match &arguments.network {
        Some(name) if arguments.copy => {
            repository.copy_network(name)?;
            return Ok(say!("Wrote networks/{name}. To run it live, add it to `networks` in throng.toml.")?);
        }
        Some(name) => vec![repository.list_network(name)?],
        None => repository.list_networks()?,
    };
    match &networks[..] {
        _ if arguments.json => print_json(&networks),
        [network] if arguments.rules => {
            Ok(network.files.iter().try_for_each(|file| say!("==> {} <==\n{}\n", file.path, file.text.trim_end()))?)
        }
        [network] if arguments.network.is_some() => print_whole(network),
        _ => {
            networks.iter().try_for_each(|network| print_summary(network).and_then(|()| Ok(say!()?)))?;
            Ok(say!("`throng library NAME` tells more of one, and how to run it.")?)
        }
    }
}

fn print_json(networks: &[Listed]) -> Result<()> {
    let entry = |network: &Listed| {
        let mut entry = to_value(network)?;
        entry["scenario"] = has_scenario(network).into();
        Ok(entry)
    };
    Ok(say!("{}", json!({ "networks": networks.iter().map(entry).collect::<Result<Vec<_>>>()? }))?)
}

fn print_summary(Listed { name, description, parameters, .. }: &Listed) -> Result<()> {
    say!("{}", harmless(&if description.is_empty() { name.clone() } else { format!("{name}: {description}") }))?;
    let cells = |ListedParameter { name, r#type: kind, default, meaning }: &ListedParameter| {
        let default = if default.is_empty() { "\"\"" } else { default };
        [name, &format!("{kind:?}").to_lowercase(), default, meaning].map(harmless)
    };
    let rows = Vec::from_iter(parameters.iter().map(cells));
    let [a, b, c] = [0, 1, 2].map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    for [name, kind, default, meaning] in rows {
        say!("{}", format!("  {name:a$}  {kind:b$}  {default:c$}  {meaning}").trim_end())?;
    }
    Ok(())
}

fn print_whole(network: &Listed) -> Result<()> {
    print_summary(network)?;
    say!()?;
    for (title, names) in [("Outputs", &network.outputs), ("Agents", &network.agents), ("Uses", &network.uses)] {
        if !names.is_empty() {
            say!("{title}: {}", harmless(&names.join(", ")))?;
        }
    }
    for ListedTable { name, file, columns } in &network.tables {
        let columns = Vec::from_iter(columns.iter().cloned().map(String::from)).join(", ");
        let columns = if columns.is_empty() { columns } else { format!(" ({columns})") };
        let file = file.as_ref().map_or(String::new(), |file| format!(", from {file}"));
        say!("Table: {}", harmless(&format!("{name}{columns}{file}")))?;
    }
    let name = harmless(&network.name);
    let ways = [
        has_scenario(network).then(|| ("See it work", format!("throng demo {name}"))),
        Some(("Run it on a file", format!("throng run --use {name} --input FILE [--set NAME=VALUE]"))),
        Some(("Run it live", format!("add {name:?} to `networks` in throng.toml, and then `throng up`"))),
        Some(("Read its rules", format!("throng library {name} --rules"))),
        network.in_library.then(|| {
            ("Adapt a copy", format!("throng library {name} --copy --repo DIR, or `throng init DIR` for all"))
        }),
    ];
    say!()?;
    Ok(ways.into_iter().flatten().try_for_each(|(aim, way)| say!("{aim:18}{way}"))?)
}

fn has_scenario(network: &Listed) -> bool {
    throng_scenario::names().any(|name| name == network.name)
}
