//! Filling in the templates under `templates/pipelines`.
//!
//! Users' text is only ever a value, never part of a template, and it passes through the filter for its place:
//! `yaml`, `github_title`, `block` or `groovy`. Ids and labels need none, since they have only plain characters.

use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value, context};

use super::pipeline::Pipeline;
use super::text;
use crate::history::HEADER;

/// Each template also gets `about`, the lines of its first comment, and `functions`, the shell code that jobs call.
pub(super) fn render(template: &str, pipeline: &Pipeline, values: Value) -> String {
    let syntax = SyntaxConfig::builder()
        // GitHub's own expressions are in double braces.
        .variable_delimiters("<<", ">>")
        .trim_blocks(true)
        .lstrip_blocks(true)
        .keep_trailing_newline(true)
        .build();
    let mut environment = Environment::new();
    environment.set_syntax(syntax.expect("the delimiters differ"));
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.add_filter("yaml", text::yaml);
    environment.add_filter("github_title", text::github_title);
    environment.add_filter("block", text::block);
    environment.add_filter("groovy", text::groovy);
    let functions = include_str!("../../templates/pipelines/timed.sh").replace("@HEADER@", HEADER);
    let values = context! { about => pipeline.about.clone(), functions, ..values };
    environment.render_str(template, values).expect("a built-in template fits its values")
}
