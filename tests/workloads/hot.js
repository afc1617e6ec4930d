// Spends its time in two functions that the optimising compiler takes up.

/** @param {number} n @returns {number} */
function hotFibonacci(n) {
  return n < 2 ? n : hotFibonacci(n - 1) + hotFibonacci(n - 2);
}

function driveFibonacci() {
  const start = process.cpuUsage();
  while (process.cpuUsage(start).user < 1e6) hotFibonacci(27);
}

driveFibonacci();
