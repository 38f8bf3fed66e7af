//! What the TorchScript importer refuses, and its limits. Its values are under `tests/cases`.

use tilescope::{Inputs, Options};

const PRELUDE: &str = "graph(%x : Float(4, 4), %v : Float(4), %n : int, %c : bool):
  %none : NoneType = prim::Constant()
  %true : bool = prim::Constant[value=1]()
  %minus : int = prim::Constant[value=-1]()
  %zero : int = prim::Constant[value=0]()
  %one : int = prim::Constant[value=1]()
  %flat : int[] = prim::Constant[value=[-1]]()";

/// The values of the `%y` that some nodes define, or their refusal.
fn outcome_with(nodes: &str, options: Options) -> Result<Vec<f64>, String> {
    let text = format!("{PRELUDE}\n{nodes}\nreturn (%y)");
    let inputs = Inputs::new();
    let outputs = crate::plan(&text, options, &inputs).and_then(|mut session| session.run(&inputs));
    outputs.map(|outputs| outputs[0].1.reals()).map_err(|refusal| refusal.to_string())
}

fn outcome(nodes: &str) -> Result<Vec<f64>, String> {
    outcome_with(nodes, crate::on_tiles(2))
}

#[track_caller]
fn assert_refused(nodes: &str, words: &str) {
    let said = outcome(nodes).expect_err(nodes);
    assert!(said.contains(words), "`{said}` lacks `{words}`");
}

#[test]
fn an_argument_that_no_converter_reads_is_refused() {
    for (call, words) in [
        ("tanh(%x, %one)", "argument 2, `%one`, is not supported"),
        ("matmul(%x, %x, %one)", "argument 3, `%one`"),
        ("add(%x, %x, %one, %x, %x)", "argument 4, `%x`"),
        ("t(%x, %x)", "argument 2, `%x`"),
        ("view(%v, %one)", "another dtype"),
        ("zeros(%one, %none, %one, %none, %none)", "only dense tensors"),
    ] {
        assert_refused(&format!("%y : Tensor = aten::{call}"), words);
    }
    assert_refused("%y : int = aten::div(%n, %n)", "the text says int64");
}

#[test]
fn only_brackets_count_an_index_from_the_end() {
    let index = "%at : Tensor = aten::tensor(%flat, %none, %none, %none)";
    for call in [
        "index_select(%v, %zero, %at)",
        "gather(%v, %zero, %at)",
        "embedding(%x, %at)",
        "one_hot(%at, %one)",
    ] {
        assert_refused(&format!("{index}\n%y : Tensor = aten::{call}"), "negative index");
    }
}

#[test]
fn a_write_whose_effect_cannot_be_known_is_refused() {
    let either = |ty: &str, a: &str, b: &str| {
        format!("%either : {ty} = prim::If(%c) block0(): -> ({a}) block1(): -> ({b})")
    };
    let turned = "%t : Tensor = aten::t(%x)";
    assert_refused(&format!("{turned}\n%y : Tensor = aten::add_(%x, %t, %one)"), "overlaps");
    assert_refused("%y : Tensor = aten::matmul(%x, %x, %x)", "overlaps");
    assert_refused(&format!("{turned}\n%y : Tensor = aten::view(%t, %flat)"), "allow no view");
    let strides_by_branch = format!(
        "{turned}\n{}
         %row : Tensor = aten::reshape(%either, %flat)
         %written : Tensor = aten::zero_(%row)
         %y : Tensor = aten::neg(%either)",
        either("Tensor", "%x", "%t")
    );
    assert_refused(&strides_by_branch, "may or may not have changed");
    let list_by_branch = format!(
        "%list : int[] = prim::ListConstruct(%one)\n{}
         %longer : int[] = aten::append(%either, %one)
         %y : int = aten::len(%list)",
        either("int[]", "%list", "%flat")
    );
    assert_refused(&list_by_branch, "may or may not have changed");
    let joined_rows = "%xs : Tensor[] = prim::ListConstruct()
         = prim::Loop(%one, %true) block0(%i : int):
           %item : Tensor = aten::neg(%v)
           = aten::append(%xs, %item) -> (%true)
         %twice : Tensor[] = aten::add(%xs, %xs)
         %first : Tensor = aten::__getitem__(%xs, %zero)
         %written : Tensor = aten::zero_(%first)
         %y : Tensor = aten::stack(%twice, %zero)";
    assert_refused(joined_rows, "may or may not have changed");
    let turned_by_trip = "= prim::Loop(%n, %true) block0(%i : int):
         %t : Tensor = aten::t_(%x) -> (%true)
         %y : Tensor = aten::neg(%x)";
    assert_refused(turned_by_trip, "shape or strides in place");
    let rotated = "%a : Tensor = aten::neg(%v)
         %b : Tensor = aten::abs(%v)
         %y : Tensor, %q : Tensor, %r : Tensor = prim::Loop(%n, %true, %a, %b, %v)
           block0(%i : int, %p.1 : Tensor, %q.1 : Tensor, %r.1 : Tensor): -> (%true, %q.1, %r.1, %p.1)
         %written : Tensor = aten::zero_(%v)";
    assert_refused(rotated, "may or may not have changed");
}

#[test]
fn a_string_that_changes_by_trip_is_not_taken_for_its_first_value() {
    let nodes = r#"%a : str = prim::Constant[value="a"]()
        %b : str = prim::Constant[value="b"]()
        %y : bool, %last : str = prim::Loop(%n, %true, %true, %a)
          block0(%i : int, %was : bool, %word : str):
            %is : bool = aten::eq(%word, %a)
            -> (%true, %is, %b)"#;
    assert_refused(nodes, "a string that varies");
}

#[test]
fn what_pytorch_raises_on_is_refused() {
    let numbers = "%nan : float = prim::Constant[value=nan]()
        %huge : float = prim::Constant[value=1e+300]()
        %whole : Tensor = aten::arange(%one)";
    for (node, words) in [
        ("int = aten::floor(%nan)", "no integer"),
        ("Tensor = aten::fill_(%x, %huge)", "without overflow"),
        ("Tensor = aten::pow(%whole, %minus)", "no negative powers"),
    ] {
        assert_refused(&format!("{numbers}\n%y : {node}"), words);
    }
}

#[test]
fn a_printed_tensor_is_taken_only_if_exact_or_asked_for() {
    for (ty, printed, first, is_exact) in [
        ("Float(2)", " 3 -inf [ CPUFloatType{2} ]", 3.0, true),
        ("Long(2)", " 999999 1 [ CPULongType{2} ]", 999_999.0, true),
        ("Long()", "{2654435761}", 2_654_435_761.0, true),
        ("Half()", "{0.0999756}", 0.099_975_585_937_5, true),
        ("Double()", "{0}", 0.0, true),
        ("Double()", "{2}", 2.0, false),
        ("Tensor", "{2}", 2.0, false),
        ("Float(2)", " 0.5000 1.0000 [ CPUFloatType{2} ]", 0.5, false),
        ("Long(2)", " 1e+06 1 [ CPULongType{2} ]", 1e6, false),
    ] {
        let nodes = format!("%y : {ty} = prim::Constant[value={printed}]()");
        let mut options = crate::on_tiles(2);
        options.rounded_constants = !is_exact;
        assert_eq!(outcome_with(&nodes, options).unwrap()[0], first);
        if !is_exact {
            assert_refused(&nodes, "may have rounded");
        }
    }
}

/// Checks that the nodes made for a limit give a value, and that those for one more are refused.
#[track_caller]
fn assert_limit(limit: usize, first: f64, nodes: impl Fn(usize) -> String) {
    assert_eq!(outcome(&nodes(limit)).unwrap()[0], first);
    assert_refused(&nodes(limit + 1), &format!("limit of {limit}"));
}

#[test]
fn loops_nest_to_their_limit_even_if_the_innermost_writes() {
    assert_limit(32, 1.0, |depth| {
        let open = |level| format!("= prim::Loop(%one, %true) block0(%i{level} : int):\n");
        format!(
            "%y : Tensor = aten::zeros_like(%v)\n{}%sum : Tensor = aten::add_(%y, %one, %one)\n{}",
            (0..depth).map(open).collect::<String>(),
            "-> (%true)\n".repeat(depth)
        )
    });
}

#[test]
fn the_other_limits_are_exact() {
    assert_limit(128, 1.0, |depth| {
        let open = "= prim::If(%true) block0():\n".repeat(depth);
        let close = "-> () block1(): -> ()\n".repeat(depth);
        format!("{open}{close}%y : int = aten::neg(%minus)")
    });
    assert_limit(256, 1.0, |count| {
        let view = |own| {
            format!("%v{} : Tensor = aten::slice(%v{own}, %zero, %none, %none, %two)\n", own + 1)
        };
        format!(
            "%two : int = aten::add(%one, %one)\n%v0 : Tensor = aten::ones_like(%v)
             {}%y : Tensor = aten::clone(%v{count})",
            (0..count).map(view).collect::<String>()
        )
    });
    assert_limit(1024, 1024.0, |count| {
        format!(
            "%count : int = prim::Constant[value={count}]()
             %long : int = prim::Constant[value=4]()
             %at : Tensor = aten::zeros(%count, %long)
             %indices : Tensor?[] = prim::ListConstruct(%at)
             %sums : Tensor = aten::zeros_like(%v)
             %term : Tensor = aten::ones(%one)
             %y : Tensor = aten::index_put(%sums, %indices, %term, %true)"
        )
    });
    assert_limit(12_500, 12_500.0, |count| {
        format!(
            "%count : int = prim::Constant[value={count}]()
             %all : Tensor = aten::zeros(%count)
             %parts : Tensor[] = aten::unbind(%all, %zero)
             %y : int = aten::len(%parts)"
        )
    });
    assert_limit(200_000, 200_000.0, |count| {
        format!(
            "%count : int = prim::Constant[value={}]()
             %list : int[] = aten::mul(%flat, %count)
             = aten::extend(%list, %flat)
             %y : int = aten::len(%list)",
            count - 1
        )
    });
}
