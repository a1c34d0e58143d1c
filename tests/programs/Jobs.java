import java.util.*;

/** Slow ways to do ordinary jobs, each beside its cure. */
public class Jobs {
    static long boxed() {
        Map<Integer, Long> totals = new HashMap<>();
        for (int i = 0; i < 30_000_000; i++)
            totals.put(i % 5000, totals.getOrDefault(i % 5000, 0L) + i); // boxed
        return totals.get(7);
    }

    static long named() {
        Map<String, String> names = new HashMap<>();
        String[] keys = new String[5000];
        Arrays.setAll(keys, i -> "key" + i);
        for (int i = 0; i < 50_000_000; i++)
            names.put(keys[i % 5000], keys[i % 7]);
        return names.size();
    }

    static long appended() {
        String out = "";
        for (int i = 0; i < 40_000; i++)
            out += "row " + i + "\n"; // appended
        return out.length();
    }

    static long fresh() {
        String page = "x".repeat(100_000);
        long total = 0;
        for (int i = 0; i < 30_000; i++) {
            String out = page + i;
            total += (out + i).length();
        }
        return total;
    }

    public static void main(String[] arguments) {
        System.out.println(switch (arguments[0]) {
            case "boxed" -> boxed();
            case "named" -> named();
            case "appended" -> appended();
            default -> fresh();
        });
    }
}
