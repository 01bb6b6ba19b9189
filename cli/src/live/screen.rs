//! Keeps a block of lines at the bottom of the terminal, below all else that is printed.

use console::Term;

#[derive(Default)]
pub(super) struct Screen {
    block: Vec<String>,
}

impl Screen {
    /// Whether standard error is a terminal that can redraw lines.
    pub(super) fn is_available() -> bool {
        Term::stderr().is_term() && !console::is_dumb()
    }

    /// Replaces the block. No line may be as wide as the terminal.
    pub(super) fn draw(&mut self, block: Vec<String>) {
        if block == self.block {
            return;
        }
        // Buffered, so that erasing and drawing are one write and nothing flickers.
        let screen = Term::buffered_stderr();
        if !self.block.is_empty() {
            let _ = screen.clear_last_lines(self.block.len());
        }
        for line in &block {
            let _ = screen.write_line(line);
        }
        let _ = screen.flush();
        self.block = block;
    }

    /// Must come before anything else is printed to the terminal.
    pub(super) fn clear(&mut self) {
        self.draw(Vec::new());
    }
}
