//! `zuno models`.

use zuno_compiler::{Environment, Options, count_catalog_models};
use zuno_tools::web::download;

use crate::args::{Format, ModelsArgs};
use crate::exit::{CommandError, Exit};
use crate::{terminal, view};

const CATALOG_URL: &str = "https://models.dev/api.json";
const MAX_CATALOG_BYTES: usize = 32 << 20;

pub(crate) fn run(args: ModelsArgs) -> Result<Exit, CommandError> {
    let options = Options { whole_catalog: true, ..super::options(args.view.compile)? };
    if args.refresh {
        refresh(&options.environment)?;
    }
    let compilation = super::compile(&options);
    let inspector = compilation.inspect().ok_or_else(|| super::config_errors(&compilation))?;
    let mut models = inspector.models();
    if let Some(provider) = &args.provider {
        if !inspector.providers().contains(&provider.as_str()) {
            return Err(CommandError::unknown("provider", provider, inspector.providers()));
        }
        models.retain(|model| model.id.split().is_some_and(|(owner, _)| owner == provider));
    }
    match args.view.format {
        Format::Json => terminal::json(&serde_json::json!({ "models": models })),
        Format::Text => terminal::out(&view::config::models(&models, args.verbose)),
    }
    Ok(super::inspect::exit_for(&compilation))
}

/// The cache is replaced only by a catalog that loads.
fn refresh(environment: &Environment) -> Result<(), CommandError> {
    let url = environment.get("ZUNO_MODELS_URL").unwrap_or(CATALOG_URL);
    let failed = |cause: String| {
        CommandError::new(format!("cannot refresh the catalog from {url}: {cause}"))
            .help("the cache is unchanged; `--catalog FILE` uses a local copy")
    };
    let cache = environment
        .catalog_cache()
        .ok_or_else(|| failed("neither `HOME` nor `XDG_CACHE_HOME` is set".to_owned()))?;
    let bytes = super::block_on(download(url, MAX_CATALOG_BYTES))?
        .map_err(|error| failed(error.to_string()))?;
    let text = String::from_utf8(bytes).map_err(|error| failed(error.to_string()))?;
    let models = count_catalog_models(&text)
        .map_err(|error| failed(format!("it is not a models.dev catalog ({error})")))?;
    std::fs::create_dir_all(cache.parent().unwrap_or(&cache))
        .map_err(|error| failed(error.to_string()))?;
    super::write(&cache, &text)?;
    terminal::err(&format!("Cached {models} models in {}.\n", cache.display()));
    Ok(())
}
