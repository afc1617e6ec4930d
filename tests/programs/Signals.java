import java.util.concurrent.Semaphore;
import java.util.stream.IntStream;
import sun.misc.Signal;

/** Leans on the JVM's signals: null checks, stack overflows, safepoints, and a handler of its own. */
public class Signals {
    static int descend(int depth) {
        return descend(depth + 1) + 1;
    }

    static long work(int seed) {
        long caught = 0;
        int[][] rows = {new int[1], null};
        for (int i = 0; i < 3_000_000; i++) {
            try {
                caught += rows[i % 1000 == seed ? 1 : 0][0] + new int[i % 50].length;
            } catch (NullPointerException error) {
                caught++;
            }
        }
        try {
            return descend(0);
        } catch (StackOverflowError error) {
            return caught;
        }
    }

    public static void main(String[] arguments) throws Exception {
        Semaphore resizes = new Semaphore(0);
        Signal.handle(new Signal("WINCH"), signal -> resizes.release());
        System.out.println(IntStream.range(0, 4).parallel().mapToLong(Signals::work).sum());
        System.out.println(resizes.availablePermits());
        Signal.raise(new Signal("WINCH"));
        resizes.acquire();
        System.out.println(new ProcessBuilder("sh", "-c", "exit 3").start().waitFor());
    }
}
