//! The SIMD kernels against their scalar twins, on NaN, infinity and subnormals too.

use proptest::prelude::*;
use tilescope_machine::library::normce::kernel::{Row, normalise_rows, normalise_rows_scalar};
use tilescope_machine::library::{Function, elementwise, layout, matmul};
use tilescope_machine::numeric::mishap::all_finite;
use tilescope_machine::numeric::rounding::{Minifloat, narrow_half, widen_half};
use tilescope_machine::numeric::{Array, DType, Number, Overflow, TensorType, simd};
use tilescope_machine::tiles::ProductSplit;

fn awkward_half() -> impl Strategy<Value = u16> {
    let special = prop::sample::select(vec![
        0, 0x8000, 1, 0x83ff, 0x7bff, 0xfbff, 0x7c00, 0xfc00, 0x7e00, 0xfd01,
    ]);
    prop_oneof![special, any::<u16>(), 0..0x800_u16]
}

/// Ordinary values of one magnitude, with up to two awkward ones among them.
fn halves(len: usize) -> impl Strategy<Value = Vec<u16>> {
    let magnitude = prop::sample::select(vec![1e-6_f32, 1.0, 1.0, 300.0, 6e4]);
    let odd = prop::collection::vec((0..len, awkward_half()), 0..3);
    (magnitude, prop::collection::vec(-1.0_f32..1.0, len), odd).prop_map(
        |(magnitude, values, odd)| {
            let mut bits: Vec<_> = values
                .iter()
                .map(|value| narrow_half(value * magnitude, Overflow::Infinity))
                .collect();
            odd.into_iter().for_each(|(at, value)| bits[at] = value);
            bits
        },
    )
}

fn overflow() -> impl Strategy<Value = Overflow> {
    prop::sample::select(Overflow::ALL.to_vec())
}

#[test]
fn every_half_widens_and_every_tie_narrows_as_the_scalar_code_does() {
    for bits in 0..=u16::MAX {
        let (value, wide) = (widen_half(bits), simd::widen([bits; 8]).to_array()[3]);
        assert!(
            value.to_bits() == wide.to_bits() || (value.is_nan() && wide.is_nan()),
            "{bits:#x}"
        );
        let next = if bits & 0x7fff == 0x7bff {
            65536.0_f32.copysign(value)
        } else {
            widen_half(bits.wrapping_add(1))
        };
        let tie = (value + next) / 2.0;
        let near = [
            value,
            tie,
            tie.next_up(),
            tie.next_down(),
            value * 1e-3,
            value * 1e30,
            value * 1.0001,
            -value * 3.0,
        ];
        for overflow in Overflow::ALL {
            let expected = near.map(|value| narrow_half(value, overflow));
            assert_eq!(simd::narrow(near.into(), overflow), expected, "{near:?}");
            assert_eq!(
                simd::narrow(simd::round(near.into(), overflow), overflow),
                expected,
                "{near:?}"
            );
            assert_eq!(
                near.map(|value| Minifloat::of(DType::F16).encode(value.into(), overflow)),
                expected
            );
        }
    }
}

#[test]
fn the_short_rounding_of_a_difference_is_right_for_every_significand() {
    for first in (1.0_f32.to_bits()..2.0_f32.to_bits()).step_by(8) {
        let values =
            std::array::from_fn::<_, 8, _>(|lane| f32::from_bits(first + lane as u32)).into();
        assert_eq!(
            simd::InRange::CONSTANTS.round_difference(values),
            simd::InRange::CONSTANTS.round(values)
        );
    }
}

#[test]
fn all_fp8_codes_are_exact() {
    for (dtype, largest, smallest) in
        [(DType::F8E4M3, 240.0, 0.5_f64.powi(10)), (DType::F8E5M2, 57344.0, 0.5_f64.powi(17))]
    {
        let format = Minifloat::of(dtype);
        assert_eq!(
            (format.decode(0x7f), format.decode(1), format.decode(0xff)),
            (largest, smallest, -largest)
        );
        assert!(format.decode(0x80).is_nan());
        for code in 0..=255 {
            assert_eq!(format.encode(format.decode(code), Overflow::Nan), code);
        }
        for code in 0..0x7f {
            let tie = (format.decode(code) + format.decode(code + 1)) / 2.0;
            let rounded = [tie.next_down(), tie, tie.next_up()]
                .map(|value| format.encode(value, Overflow::Nan));
            assert_eq!(rounded, [code, code + code % 2, code + 1]);
        }
        assert_eq!(format.encode(-smallest / 4.0, Overflow::Nan), 0);
        assert_eq!(
            Overflow::ALL.map(|mode| format.encode(-2.0 * largest, mode)),
            [0x80, 0xff, 0x80]
        );
    }
}

proptest! {
    #![proptest_config(crate::cases(1000))]

    #[test]
    fn the_normce_kernel_gives_its_twins_bits(
        (lanes, chunk, x, scale, bias) in (prop::sample::select(vec![4_usize, 8]), 1..12_usize, 1..12_usize).prop_flat_map(|(lanes, vectors, share)| {
            (Just(lanes), Just(share * lanes), halves(2 * lanes * vectors), halves(lanes * vectors), halves(lanes * vectors))
        }),
        overflow in overflow(),
        epsilon in prop::sample::select(vec![1e-5_f32, 0.0, 1e-12]),
    ) {
        let (how, mut fast, mut plain) = (Row { lanes, chunk, epsilon, overflow }, vec![0; x.len()], vec![0; x.len()]);
        normalise_rows(how, &x, &scale, &bias, &mut fast, &mut vec![f32::NAN; 500]);
        normalise_rows_scalar(how, &x, &scale, &bias, &mut plain);
        prop_assert_eq!(fast, plain);
    }

    #[test]
    fn elementwise_kernels_agree_with_plain_arithmetic(a in halves(21), b in halves(21), is_half: bool, choice in 0..24_usize) {
        use Function::*;
        let exact = [Neg, Abs, Relu, Sqrt, Reciprocal, Floor, Ceil, Add, Sub, Mul, Div, Max, Min, Less, Equal, GreaterOrEqual, Fmod];
        let function = exact.into_iter().chain([Exp, Log, Tanh, Sigmoid, Erf, Gelu, GeluTanh]).nth(choice).unwrap();
        let (dtype, mut builder) = (if is_half { DType::F16 } else { DType::F32 }, crate::builder(1));
        let [a, b] = [a, b].map(|bits| Array::from_numbers(TensorType::new(dtype, [21]), bits.into_iter().map(|bits| f64::from(widen_half(bits)))));
        let operands = [builder.constant("a", a.clone()), builder.constant("b", b.clone())];
        let result = elementwise::map(&mut builder, "y", function, &[&operands[0], &operands[1]], dtype);
        for (index, got) in crate::run(builder, result).into_iter().enumerate() {
            let wide = function.apply(&[a.get(index), b.get(index)]).unwrap();
            // Past a double's range too, a finite operand has overflowed.
            let wide = if function == Exp && a.get(index).real().is_finite() { Number::Real(wide.real().min(f64::MAX)) } else { wide };
            let want = Array::scalar(DType::F64, wide).cast(dtype, Overflow::Nan).reals()[0];
            let tolerance = if is_half { 1e-3 * want.abs() + 6e-8 } else { 1e-6 * want.abs() + 3e-8 };
            let is_close = !exact.contains(&function) && (got - want).abs() <= tolerance;
            prop_assert!(got.to_bits() == want.to_bits() || (got.is_nan() && want.is_nan()) || is_close, "{function:?}({}) is {got}, not {want}", a.get(index));
        }
    }
}

proptest! {
    #![proptest_config(crate::cases(300))]

    /// On several tiles, later vertices use what the first has widened.
    #[test]
    fn the_product_kernel_gives_the_bits_of_a_plain_loop(
        (m, k, n, a, b) in (prop_oneof![Just(1), 1..12_usize], 1..20_usize, prop_oneof![1..40_usize, Just(16), Just(32), Just(64), 120..150_usize])
            .prop_flat_map(|(m, k, n)| (Just(m), Just(k), Just(n), halves(m * k), halves(k * n))),
        dtype in prop::sample::select(vec![DType::F16, DType::F32]),
        is_cut in any::<bool>(),
    ) {
        let mut builder = crate::builder(2);
        let mut split = ProductSplit::default();
        split.n = if is_cut { n.min(2) } else { 1 };
        builder.choice.split = Some(split);
        let [a, b] = [a, b].map(|halves| Vec::from_iter(halves.into_iter().map(widen_half)));
        let [left, right] = [(&a, [1, m, k]), (&b, [1, k, n])].map(|(values, shape)| {
            let ty = TensorType::new(dtype, shape);
            let view = layout::linear(&mut builder, "x", ty.clone());
            builder.set_constant(&view, Array::from_numbers(ty, values.iter().map(|&x| f64::from(x))));
            view
        });
        let product = matmul::matmul(&mut builder, "y", &left, &right, DType::F32).unwrap();
        for (at, got) in crate::run(builder, product).into_iter().enumerate() {
            let want = f64::from((0..k).fold(0.0, |sum, i| sum + a[at / n * k + i] * b[i * n + at % n]));
            prop_assert!(got.to_bits() == want.to_bits() || (got.is_nan() && want.is_nan()), "{got} is not {want}, at {at}");
        }
    }

    #[test]
    fn the_look_for_overflow_finds_what_a_plain_loop_does(bits in (1..40_usize).prop_flat_map(halves)) {
        let floats = Vec::from_iter(bits.iter().map(|&half| widen_half(half)));
        let want = floats.iter().all(|x| x.is_finite());
        prop_assert_eq!(all_finite(DType::F16, bytemuck::cast_slice(&bits)), want);
        prop_assert_eq!(all_finite(DType::F32, bytemuck::cast_slice(&floats)), want);
    }
}
