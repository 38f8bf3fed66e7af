//! Takes the weights that are written out in a text out of it.

use crate::onnx_text::tokens::{Cursor, Kind};

/// A constant of no more numbers may decide a shape.
pub const MOST_KEPT_NUMBERS: usize = 64;

/// The graph's longer constants then point at a file that is absent, so the text can still be planned.
pub fn without_long_constants(text: &str) -> String {
    let mut cursor = Cursor::new(text);
    let mut stripped = String::new();
    let mut copied = 0;
    let mut brackets = Vec::new();
    while cursor.next.kind != Kind::End {
        let token = cursor.take_within(&mut brackets);
        if token.text != "=" || brackets != ["<"] || !cursor.at("{") {
            continue;
        }
        let start = cursor.start();
        let mut numbers = 0;
        while cursor.next.kind != Kind::End && !cursor.eat("}") {
            numbers += usize::from(cursor.take().is_number());
        }
        if numbers > MOST_KEPT_NUMBERS {
            stripped += &text[copied..start];
            stripped += r#"["location": "weights"]"#;
            copied = cursor.end;
        }
    }
    stripped + &text[copied..]
}
