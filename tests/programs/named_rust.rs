//! A method inlined in a function of a module. It spins in `named_rust::shop::total`.
mod shop {
    pub struct Till(u64);

    impl Till {
        #[inline(always)]
        fn add(&mut self, item: u64) {
            unsafe { std::ptr::write_volatile(&mut self.0, self.0.wrapping_mul(31) ^ item) }
        }
    }

    #[inline(never)]
    pub fn total(count: u64) -> u64 {
        let mut till = Till(1);
        for item in 0..count {
            till.add(item);
        }
        till.0
    }
}

fn main() {
    println!("{}", shop::total(500_000_000 + std::env::args().count() as u64));
}
