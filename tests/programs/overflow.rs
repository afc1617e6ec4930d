// Computes, then overflows the stack of a thread. Rust's handler must name the thread, and abort.

fn black_box<T: Copy>(value: T) -> T {
    unsafe { std::ptr::read_volatile(&value) }
}

fn descend(above: &[u64; 64]) -> u64 {
    let frame = black_box(*above);
    if frame[0] == u64::MAX { 0 } else { black_box(descend(&frame)) + black_box(&frame)[1] }
}

fn main() {
    let worker = std::thread::Builder::new().name("diver".into()).spawn(|| {
        let sum = (0..400_000_000u64).fold(0u64, |sum, i| black_box(sum ^ i));
        println!("{}", sum);
        descend(&[sum; 64])
    });
    worker.unwrap().join().unwrap();
}
