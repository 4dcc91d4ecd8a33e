package weka.classifiers.clcentroid;

import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Properties;

/** Which Python to run. That belongs to the machine, so it is no option and is never saved. */
final class Interpreter {
    static final String ADVICE =
            "Install clcentroid into Python 3.11 or later (pip install . in its clone), and set"
                    + " CLCENTROID_PYTHON to the path of that Python.";

    private Interpreter() {}

    static String path() throws IOException {
        String path = System.getProperty("clcentroid.python", System.getenv("CLCENTROID_PYTHON"));
        return path == null || path.isEmpty() ? thatBuiltThePackage() : path;
    }

    static long startSeconds() {
        return Long.getLong("clcentroid.startSeconds", 60);
    }

    private static String thatBuiltThePackage() throws IOException {
        Properties build = new Properties();
        try (InputStream stream = Interpreter.class.getResourceAsStream("build.properties")) {
            build.load(new InputStreamReader(stream, StandardCharsets.UTF_8));
        }
        return build.getProperty("python");
    }
}
