import weka.classifiers.AbstractClassifier;
import weka.core.Instance;
import weka.core.Instances;

/** Predicts a row's first attribute, so that a test decides the predictions that Weka scores. */
public class Echo extends AbstractClassifier {
    private static final long serialVersionUID = 1;

    @Override
    public void buildClassifier(Instances data) {}

    @Override
    public double classifyInstance(Instance row) {
        return row.value(0);
    }

    @Override
    public String toString() {
        return "echo: a trained model";
    }

    public static void main(String[] words) {
        runClassifier(new Echo(), words);
    }
}
