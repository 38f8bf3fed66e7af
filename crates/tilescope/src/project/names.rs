//! What a file holds, going by its name.

pub fn extension(name: &str) -> String {
    name.rsplit_once('.').map_or(String::new(), |(_, extension)| extension.to_ascii_lowercase())
}

pub fn is_cpp(name: &str) -> bool {
    ["cpp", "cc", "cxx", "c"].contains(&extension(name).as_str())
}

pub fn is_header(name: &str) -> bool {
    ["hpp", "hh", "hxx", "h"].contains(&extension(name).as_str())
}

pub fn is_table(name: &str) -> bool {
    ["txt", "csv", "tsv"].contains(&extension(name).as_str())
}

/// Only PNG and JPEG are read, but the rest deserve to be told so.
pub fn is_image(name: &str) -> bool {
    let extensions = "png jpg jpeg jpe jfif avif bmp gif heic heif tif tiff webp";
    extensions.split(' ').any(|own| own == extension(name))
}

/// A browser may have saved it as `tokenizer (1).json`.
pub fn is_tokenizer(name: &str) -> bool {
    name.starts_with("tokenizer") && !name.contains("config") && extension(name) == "json"
}
