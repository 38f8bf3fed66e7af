use crate::session::thrown;
use crate::tensors::{bytes_of, entries, property, write_tensor};
use tilescope::images::{self, Preparation};
use tilescope::{Result, ensure, error};
use tilescope_core::graph::model::dtype_from_name;
use tilescope_core::numeric::{Array, TensorType};
use wasm_bindgen::prelude::*;

const OPTIONS: [&str; 7] = ["shape", "dtype", "scaling", "mean", "deviation", "fit", "bgr"];

fn read(file: &JsValue, options: JsValue) -> Result<Array> {
    let bytes =
        bytes_of(file).ok_or_else(|| error!("an image must be a Uint8Array or an ArrayBuffer"))?;
    for (name, _) in entries(&options) {
        ensure!(
            OPTIONS.contains(&name.as_str()),
            "unknown option `{name}`: the options are {}",
            OPTIONS.join(", ")
        );
    }
    let shape: Vec<usize> = serde_wasm_bindgen::from_value(property(&options, "shape"))
        .map_err(|_| error!("the option `shape` must be a list of sizes"))?;
    let dtype = property(&options, "dtype").as_string().unwrap_or("float".into());
    let ty = TensorType::new(dtype_from_name(&dtype)?, shape).checked()?;
    let preparation: Preparation = serde_wasm_bindgen::from_value(options)
        .map_err(|fault| error!("an option of the image: {fault}"))?;
    images::read(&bytes.to_vec(), &preparation, &(&ty).into())
}

/// Makes a tensor of a PNG or JPEG file, as the page and the command do. Throws a `Refusal`.
#[wasm_bindgen(js_name = readImage, unchecked_return_type = "Tensor")]
pub fn read_image(
    #[wasm_bindgen(unchecked_param_type = "Uint8Array | ArrayBuffer")] file: JsValue,
    #[wasm_bindgen(unchecked_param_type = "ImageOptions")] options: JsValue,
) -> Result<JsValue, JsValue> {
    read(&file, options)
        .map(|values| write_tensor(&values))
        .map_err(|fault| thrown(fault.into(), ""))
}
