// Spends its time in a method of `[u8; 2]`, a type whose name holds a semicolon.
use std::collections::BTreeMap;

trait Churn {
    fn churn(&self, rounds: u64) -> u64;
}

impl Churn for [u8; 2] {
    #[inline(never)]
    fn churn(&self, rounds: u64) -> u64 {
        let mut x = u64::from(self[0]) + u64::from(self[1]);
        for _ in 0..rounds {
            x = (x ^ (x >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
        x
    }
}

fn main() {
    let words: BTreeMap<String, usize> = std::env::args().zip(1..).collect();
    let pair = [words.len() as u8, 7];
    println!("{} {:?}", pair.churn(150_000_000 * words.len() as u64), words);
}
