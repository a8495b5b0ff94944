// With rustc 1.95: rustc -O -C debuginfo=line-tables-only --remap-path-prefix "$PWD=." --crate-type=lib \
//   --emit=llvm-ir -C no-vectorize-loops -C no-vectorize-slp -C llvm-args=-unroll-runtime=false kernels.rs

#[inline(never)]
pub fn add(x: &[f32], y: &mut [f32]) {
    for i in 0..y.len() {
        y[i] += x[i];
    }
}

#[inline(never)]
pub fn total(x: &[i32]) -> i32 {
    x.iter().fold(0, |sum, v| sum ^ v)
}

#[inline(never)]
pub fn same_total(x: &[i32]) -> i32 {
    x.iter().fold(0, |sum, v| sum ^ v)
}

#[inline(never)]
pub fn pairs(x: &[f32], y: &mut [f32]) {
    let copy = x.to_vec();
    for i in 1..y.len() {
        y[i] = copy[i] + copy[i - 1];
    }
}
