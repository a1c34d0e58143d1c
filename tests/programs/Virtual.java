// Its hot method runs in virtual threads, after they have yielded.
import java.util.concurrent.Executors;

public class Virtual {
    static volatile long sum;

    static void crunch() {
        long value = sum;
        for (int step = 0; step < 200_000; step++) value = (value * 31 + step) % 1000003; // hot
        sum = value;
    }

    static void step() {
        Thread.yield();
        crunch();
    }

    static void batch() {
        for (int item = 0; item < 20; item++) step();
    }

    static void serve() {
        batch();
    }

    static void handle() {
        serve();
    }

    public static void main(String[] arguments) {
        try (var pool = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int request = 0; request < 30; request++) pool.submit(Virtual::handle);
        }
    }
}
