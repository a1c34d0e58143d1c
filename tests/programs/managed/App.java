// Each task has one planted answer, on the line that says so.
package shop;

import java.util.ArrayList;
import java.util.List;

public class App {
    static final List<Object> kept = new ArrayList<>();
    static long total = 1;

    static long step(long sum) {
        for (int number = 1; number < 5000; number++) sum = sum * 31 + (sum >>> 7 ^ number); // hot
        return sum;
    }

    static void hot(long rounds) {
        for (long round = 0; round < rounds; round++) {
            total = step(total);
        }
    }

    static void shift() {
        for (int number = 0; number < 120000; number++) kept.add(kept);
        while (!kept.isEmpty()) {
            kept.remove(0); // built-in
        }
    }

    static void garbage() {
        Object[] ring = new Object[1000000];
        for (int number = 0; number < 6000000; number++) ring[number * 31 % ring.length] = new Object[] {new int[2]};
    }

    static void leak() {
        kept.add(new byte[400]); // leak
    }

    static void churn(int number) {
        total += String.format("%400d", number).length();
    }

    static void serve() {
        for (int number = 0; number < 50000; number++) {
            leak();
            churn(number);
        }
    }

    static native void spin();

    static void nativeCall() {
        System.load(System.getProperty("user.dir") + "/native");
        spin(); // native
    }

    static void nap() throws InterruptedException {
        Thread.sleep(1000); // sleep
    }

    public static void main(String[] arguments) throws InterruptedException {
        switch (arguments.length == 0 ? "hot" : arguments[0]) {
            case "hot" -> hot(80000);
            case "forever" -> hot(Long.MAX_VALUE);
            case "shift" -> shift();
            case "garbage" -> garbage();
            case "serve" -> serve();
            case "native" -> nativeCall();
            default -> nap();
        }
        System.out.println("done");
    }
}
