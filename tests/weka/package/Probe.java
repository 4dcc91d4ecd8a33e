import java.beans.Introspector;
import java.beans.PropertyDescriptor;
import java.io.StringReader;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import weka.classifiers.AbstractClassifier;
import weka.classifiers.Classifier;
import weka.classifiers.IntervalEstimator;
import weka.core.AdditionalMeasureProducer;
import weka.core.CheckGOE;
import weka.core.CheckOptionHandler;
import weka.core.Drawable;
import weka.core.Instance;
import weka.core.Instances;
import weka.core.PluginManager;
import weka.core.SelectedTag;
import weka.core.SparseInstance;
import weka.core.Utils;
import weka.core.WekaPackageManager;
import weka.core.converters.ConverterUtils.DataSource;
import weka.gui.treevisualizer.Node;
import weka.gui.treevisualizer.TreeBuild;

/** Uses the installed package as Weka's windows and other programs do. The first word says how. */
public class Probe {
    private static AbstractClassifier kept;
    private static Thread background;

    public static void main(String[] words) {
        WekaPackageManager.loadPackages(false);
        try {
            Object rest = Arrays.copyOfRange(words, 1, words.length);
            Probe.class.getDeclaredMethod(words[0], String[].class).invoke(null, rest);
        } catch (ReflectiveOperationException error) {
            System.out.println(error.getCause());
        }
    }

    static void choices(String[] none) {
        weka.gui.GenericObjectEditor.determineClasses();
        PluginManager.getPluginNamesOfType(Classifier.class.getName()).forEach(System.out::println);
    }

    /** Keeps a classifier for the calls below: its class, then its options. */
    static void create(String[] words) throws Exception {
        String[] options = Arrays.copyOfRange(words, 1, words.length);
        kept = (AbstractClassifier) AbstractClassifier.forName(words[0], options);
    }

    static void copy(String[] none) throws Exception {
        kept = (AbstractClassifier) AbstractClassifier.makeCopy(kept);
    }

    /** The main methods of these checks would end the JVM. */
    static void check(String[] options) throws Exception {
        CheckOptionHandler optionCheck = new CheckOptionHandler();
        optionCheck.setOptionHandler(kept);
        optionCheck.setUserOptions(options);
        optionCheck.doTests();
        CheckGOE propertyCheck = new CheckGOE();
        propertyCheck.setObject(kept);
        propertyCheck.doTests();
    }

    static void options(String[] none) {
        System.out.println(Utils.joinOptions(kept.getOptions()));
    }

    /** What the property sheet shows: each name, value and tool tip. */
    static void properties(String[] none) throws Exception {
        for (PropertyDescriptor property : Introspector.getBeanInfo(kept.getClass()).getPropertyDescriptors()) {
            if (property.getWriteMethod() != null && !property.getName().equals("options")) {
                Object value = property.getReadMethod().invoke(kept);
                if (value instanceof SelectedTag) {
                    value = ((SelectedTag) value).getSelectedTag().getReadable();
                }
                Object tip = kept.getClass().getMethod(property.getName() + "TipText").invoke(kept);
                System.out.println(property.getName() + "\t" + value + "\t" + tip);
            }
        }
    }

    static void train(String[] file) throws Exception {
        kept.buildClassifier(read(file[0]));
        System.out.println("trained");
    }

    static void trainInBackground(String[] file) {
        background = new Thread(() -> main(new String[] {"train", file[0]}));
        background.setDaemon(true);
        background.start();
    }

    static void interrupt(String[] none) throws Exception {
        background.interrupt();
        background.join();
    }

    static void join(String[] none) throws Exception {
        background.join();
    }

    static void measures(String[] none) {
        AdditionalMeasureProducer producer = (AdditionalMeasureProducer) kept;
        for (String name : Collections.list(producer.enumerateMeasures())) {
            System.out.println(name + " " + producer.getMeasure(name));
        }
    }

    /** As Visualize tree reads the graph: the root's label, and the number of nodes. */
    static void parseGraph(String[] none) throws Exception {
        Node root = new TreeBuild().create(new StringReader(((Drawable) kept).graph()));
        System.out.println(root.getLabel() + "\n" + Node.getCount(root, 0));
    }

    static void predict(String[] file) throws Exception {
        print(Arrays.asList(kept.distributionsForInstances(read(file[0]))));
    }

    /** Each row's number, and the bounds of its interval. */
    static void predictIntervals(String[] fileAndCoverage) throws Exception {
        List<double[]> answers = new ArrayList<>();
        double coverage = Double.parseDouble(fileAndCoverage[1]);
        for (Instance row : read(fileAndCoverage[0])) {
            double[] bounds = ((IntervalEstimator) kept).predictIntervals(row, coverage)[0];
            answers.add(new double[] {kept.classifyInstance(row), bounds[0], bounds[1]});
        }
        print(answers);
    }

    static void predictSparseRowsInThreads(String[] file) throws Exception {
        Instances data = read(file[0]);
        double[][] distributions = new double[data.size()][];
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < data.size(); i++) {
            int row = i;
            data.set(row, new SparseInstance(data.get(row)));
            threads.add(new Thread(() -> {
                try {
                    distributions[row] = kept.distributionForInstance(data.get(row));
                } catch (Exception error) {
                    System.out.println(error);
                }
            }));
        }
        threads.forEach(Thread::start);
        for (Thread thread : threads) {
            thread.join();
        }
        print(Arrays.asList(distributions));
    }

    static void setProperty(String[] nameAndValue) {
        System.setProperty(nameAndValue[0], nameAndValue[1]);
    }

    private static Instances read(String file) throws Exception {
        Instances data = DataSource.read(file);
        data.setClassIndex(data.numAttributes() - 1);
        return data;
    }

    private static void print(List<double[]> rows) {
        System.out.println(Arrays.deepToString(rows.toArray()));
    }
}
