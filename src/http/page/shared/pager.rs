//! Long lists are shown a page at a time. Each list has a query parameter of its own for its page
//! number.

use maud::{Markup, html};

use super::request::PageRequest;

pub const LONG_PAGE: usize = 200;
pub const SHORT_PAGE: usize = 20;

impl PageRequest {
    /// Shows the rows of the page that the parameter `name` asks for. The links to other pages
    /// stand above them too, so that a keyboard need not pass every row.
    pub fn paged<T>(
        &self,
        name: &str,
        size: usize,
        rows: &[T],
        show: impl FnOnce(&[T]) -> Markup,
    ) -> Markup {
        let pages = rows.len().div_ceil(size).max(1);
        let number =
            self.parameter(name).and_then(|text| text.parse().ok()).unwrap_or(1).clamp(1, pages);
        let shown = rows.chunks(size).nth(number - 1).unwrap_or_default();
        let link = |number: usize, text: &str| {
            html! { a href={ (self.link_with(&[(name, &number.to_string())])) "#" (name) } { (text) } }
        };
        let first = (number - 1) * size;
        let pager = html! {
            @if number > 1 { (link(1, "First")) (link(number - 1, "Previous")) }
            span.quiet {
                "Page " (number) " of " (pages) ": " (first + 1) "–" (first + shown.len()) " of " (rows.len())
            }
            @if number < pages { (link(number + 1, "Next")) (link(pages, "Last")) }
        };
        html! {
            @if pages > 1 { nav.pager id=(name) { (pager) } }
            (show(shown))
            @if pages > 1 && shown.len() > SHORT_PAGE { nav.pager { (pager) } }
        }
    }

    pub fn paged_names<T>(&self, name: &str, names: &[T], link: impl Fn(&T) -> Markup) -> Markup {
        self.paged(name, LONG_PAGE, names, |names| {
            html! { ul.names { @for name in names { li { (link(name)) } } } }
        })
    }
}
