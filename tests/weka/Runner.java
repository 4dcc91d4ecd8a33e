import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import weka.experiment.PairedStatsCorrected;

/** Runs many of Weka's command lines in one JVM: a class and its arguments per line, tab-separated. */
public class Runner {
    public static void main(String[] ignored) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split("\t");
            Object arguments = Arrays.copyOfRange(words, 1, words.length);
            if (words[0].equals("corrected-t-test")) {
                System.out.println(correctedTTest((String[]) arguments));
            } else {
                Class.forName(words[0]).getMethod("main", String[].class).invoke(null, arguments);
            }
            System.out.println("\0");
            System.out.flush();
        }
    }

    /** The p-value, from the ratio of test rows to training rows and then pairs of scores. */
    private static double correctedTTest(String[] words) {
        double[] numbers = Arrays.stream(words).mapToDouble(Double::parseDouble).toArray();
        PairedStatsCorrected test = new PairedStatsCorrected(0.05, numbers[0]);
        for (int at = 1; at < numbers.length; at += 2) {
            test.add(numbers[at], numbers[at + 1]);
        }
        test.calculateDerived();
        return test.differencesProbability;
    }
}
