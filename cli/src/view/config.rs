//! The merged settings and the catalog.

use zuno_compiler::inspect::{ConfigView, ModelView};
use zuno_diagnostics::text::{one_line, shorten};

use super::table::{Table, paragraph};
use super::{list, or_dash};

pub(crate) fn settings(config: &ConfigView) -> String {
    let mut table = Table::new(["KEY", "VALUE", "ORIGIN"]);
    for setting in &config.values {
        let mut origin = setting.origin.to_string();
        if !setting.shadowed.is_empty() {
            origin += &format!(", shadows {}", list(&setting.shadowed));
        }
        table.row([&setting.key, &shorten(&setting.value.to_string(), 60), &origin]);
    }
    format!("{}\n{table}", paragraph(&format!("Layers, lowest first: {}", list(&config.layers))))
}

pub(crate) fn models(models: &[ModelView], verbose: bool) -> String {
    if !verbose {
        return models.iter().map(|model| one_line(&model.id) + "\n").collect();
    }
    let mut table =
        Table::new(["MODEL", "API", "CONTEXT", "OUTPUT", "$ IN/OUT", "TAKES", "REASONING"]);
    for model in models {
        let abilities = [("tools", model.tool_call), ("temperature", model.temperature)];
        let abilities =
            abilities.into_iter().filter(|(_, has)| *has).map(|(name, _)| name.to_owned());
        table.row([
            model.id.to_string(),
            or_dash(model.api),
            or_dash(model.context),
            model.output.to_string(),
            or_dash(
                model
                    .price
                    .as_ref()
                    .map(|price| format!("{}/{}", price.rates.input, price.rates.output)),
            ),
            list(model.inputs.iter().map(ToString::to_string).chain(abilities)),
            list(&model.reasoning),
        ]);
    }
    table.to_string()
}
