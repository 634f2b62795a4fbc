import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.TextLineInputFormat;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.types.StringValue;
import org.apache.flink.types.Value;
import org.apache.flink.util.Collector;

/**
 * The cluster job on Flink, on all cores: FlinkDriver FILE. It prints what `throng run --set EVERY=5s` must.
 *
 * <p>As the other peers do, it leans on each node reporting once in each period, with no accuracy, and far from the
 * poles and the antimeridian. So two tumbling windows do the job: one counts the neighbours in each tile of a grid, and
 * one picks the heads. No pair of nodes ever becomes a record.
 */
public final class FlinkDriver {
    private static final double RADIUS = 6_371_008.8;
    private static final double D = 50;
    private static final double CHORD = 2 * RADIUS * Math.sin(D / (2 * RADIUS));
    private static final int CN = 20;
    private static final Duration EVERY = Duration.ofSeconds(5);

    /** A cell is a little over D in both directions. */
    private static final double CELL_DEGREES = Math.toDegrees(1.001 * D / RADIUS);
    /** Cells along a tile. With the rim of cells around it, a report is sent 1.6 times, where single cells need 9. */
    private static final int TILE = 8;
    private static final int RIMMED = TILE + 2;

    public static void main(String[] arguments) throws Exception {
        Configuration configuration = new Configuration();
        configuration.set(PipelineOptions.OBJECT_REUSE, true);
        // Falling back on Kryo is an error.
        configuration.set(PipelineOptions.GENERIC_TYPES, false);
        int cores = Runtime.getRuntime().availableProcessors();
        var flink = StreamExecutionEnvironment.createLocalEnvironment(cores, configuration);

        var file = FileSource.forRecordStreamFormat(new TextLineInputFormat(), new Path(arguments[0])).build();
        var inOrder = WatermarkStrategy.<Report>forMonotonousTimestamps().withTimestampAssigner((one, x) -> one.ts);
        var periods = TumblingEventTimeWindows.of(EVERY);
        // One task reads the file, which keeps it in order of time, so each window is let go as soon as it is over.
        flink.fromSource(file, WatermarkStrategy.noWatermarks(), "reports")
                .setParallelism(1)
                .flatMap(FlinkDriver::parse, TypeInformation.of(Report.class))
                .setParallelism(1)
                .assignTimestampsAndWatermarks(inOrder)
                .flatMap(FlinkDriver::spread, TypeInformation.of(Placed.class))
                .setParallelism(1)
                .keyBy(placed -> placed.tile, Types.LONG)
                .window(periods)
                .apply(FlinkDriver::count, TypeInformation.of(Candidate.class))
                .windowAll(periods)
                .apply(FlinkDriver::heads, Types.STRING)
                .print()
                .setParallelism(1);
        flink.execute("clusters");
    }

    /** A line has id, ts, lat and lon. */
    private static void parse(String line, Collector<Report> out) {
        int first = line.indexOf(',');
        int second = line.indexOf(',', first + 1);
        int third = line.indexOf(',', second + 1);
        boolean isHeader = !Character.isDigit(line.charAt(first + 1));
        if (!isHeader) {
            Report report = new Report();
            report.id = line.substring(0, first);
            report.ts = Long.parseLong(line, first + 1, second, 10);
            report.lat = Double.parseDouble(line.substring(second + 1, third));
            report.lon = Double.parseDouble(line.substring(third + 1));
            out.collect(report);
        }
    }

    /** Sends each report to its own tile, and to those on whose rim it lies. */
    private static void spread(Report report, Collector<Placed> out) {
        Placed placed = new Placed();
        placed.report = report;
        int row = (int) ((report.lat + 90) / CELL_DEGREES);
        for (int band = (row - 1) / TILE; band <= (row + 1) / TILE; band++) {
            // A band's columns are wide enough at the edge of its rim that is nearer to a pole.
            double poleward = Math.abs((band + 0.5) * TILE * CELL_DEGREES - 90) + RIMMED / 2.0 * CELL_DEGREES;
            int column = (int) ((report.lon + 180) * Math.cos(Math.toRadians(poleward)) / CELL_DEGREES);
            for (int strip = (column - 1) / TILE; strip <= (column + 1) / TILE; strip++) {
                placed.tile = (long) band * 1_000_003 + strip;
                placed.cell = (row - band * TILE + 1) * RIMMED + column - strip * TILE + 1;
                out.collect(placed);
            }
        }
    }

    /** Sorts a tile's reports by cell into arrays, where the nine cells around one are three runs. */
    private static void count(Long tile, TimeWindow window, Iterable<Placed> members, Collector<Candidate> out) {
        int[] starts = new int[RIMMED * RIMMED + 1];
        members.forEach(member -> starts[member.cell + 1]++);
        for (int cell = 1; cell < starts.length; cell++) {
            starts[cell] += starts[cell - 1];
        }
        int size = starts[RIMMED * RIMMED];
        int[] next = starts.clone();
        Report[] reports = new Report[size];
        double[] xs = new double[size];
        double[] ys = new double[size];
        double[] zs = new double[size];
        for (Placed member : members) {
            int index = next[member.cell]++;
            Point point = member.report.point();
            reports[index] = member.report;
            xs[index] = point.x;
            ys[index] = point.y;
            zs[index] = point.z;
        }

        Candidate candidate = new Candidate();
        for (int inner = 0; inner < TILE * TILE; inner++) {
            int cell = (inner / TILE + 1) * RIMMED + inner % TILE + 1;
            for (int index = starts[cell]; index < starts[cell + 1]; index++) {
                candidate.report = reports[index];
                candidate.neighbors = -1;
                for (int middle = cell - RIMMED; middle <= cell + RIMMED; middle += RIMMED) {
                    candidate.neighbors += countClose(xs, ys, zs, index, starts[middle - 1], starts[middle + 2]);
                }
                if (candidate.neighbors > CN) {
                    out.collect(candidate);
                }
            }
        }
    }

    /** It adds up sign bits, as a branch would be mispredicted for many pairs. */
    private static int countClose(double[] xs, double[] ys, double[] zs, int index, int from, int to) {
        long far = 0;
        for (int other = from; other < to; other++) {
            double room = CHORD * CHORD - square(xs[other] - xs[index], ys[other] - ys[index], zs[other] - zs[index]);
            far += Double.doubleToRawLongBits(room) >>> 63;
        }
        return to - from - (int) far;
    }

    /** Each head is listed in the 27 cubes around it, so a candidate looks into one. */
    private static void heads(TimeWindow window, Iterable<Candidate> candidates, Collector<String> out) {
        List<Candidate> ranked = new ArrayList<>();
        candidates.forEach(ranked::add);
        ranked.sort(Comparator.<Candidate>comparingInt(one -> -one.neighbors).thenComparing(one -> one.report.id));
        Map<Long, List<Point>> headsAround = new HashMap<>();
        StringJoiner heads = new StringJoiner(",");
        for (Candidate candidate : ranked) {
            Point point = candidate.report.point();
            if (!point.isCloseToAny(headsAround.getOrDefault(point.cube(0, 0, 0), List.of()))) {
                heads.add(candidate.json());
                for (int step = 0; step < 27; step++) {
                    long cube = point.cube(step / 9 - 1, step / 3 % 3 - 1, step % 3 - 1);
                    headsAround.computeIfAbsent(cube, x -> new ArrayList<>()).add(point);
                }
            }
        }
        String event = "{\"clusters\":[" + heads + "]}";
        out.collect("{\"type\":\"ClusterList\",\"at\":" + window.getEnd() + ",\"event\":" + event + "}");
    }

    private static double square(double x, double y, double z) {
        return x * x + y * y + z * z;
    }

    /** In metres from the centre of the Earth. */
    private record Point(double x, double y, double z) {
        long cube(int alongX, int alongY, int alongZ) {
            return ((slab(x) + alongX) * 1_000_003 + slab(y) + alongY) * 1_000_003 + slab(z) + alongZ;
        }

        private static long slab(double metres) {
            return (long) Math.floor(metres / D);
        }

        boolean isCloseToAny(List<Point> others) {
            for (Point other : others) {
                if (square(other.x - x, other.y - y, other.z - z) <= CHORD * CHORD) {
                    return true;
                }
            }
            return false;
        }
    }

    /** This and the other records write their own bytes, which spares the reflection and the boxing of POJOs. */
    public static final class Report implements Value {
        String id;
        long ts;
        double lat;
        double lon;

        Point point() {
            double phi = Math.toRadians(lat);
            double lambda = Math.toRadians(lon);
            double fromAxis = RADIUS * Math.cos(phi);
            return new Point(fromAxis * Math.cos(lambda), fromAxis * Math.sin(lambda), RADIUS * Math.sin(phi));
        }

        @Override
        public void write(DataOutputView out) throws IOException {
            StringValue.writeString(id, out);
            out.writeLong(ts);
            out.writeDouble(lat);
            out.writeDouble(lon);
        }

        @Override
        public void read(DataInputView in) throws IOException {
            id = StringValue.readString(in);
            ts = in.readLong();
            lat = in.readDouble();
            lon = in.readDouble();
        }
    }

    public static final class Placed implements Value {
        Report report = new Report();
        long tile;
        /** Within the tile and its rim, row by row. */
        int cell;

        @Override
        public void write(DataOutputView out) throws IOException {
            report.write(out);
            out.writeLong(tile);
            out.writeByte(cell);
        }

        @Override
        public void read(DataInputView in) throws IOException {
            report.read(in);
            tile = in.readLong();
            cell = in.readUnsignedByte();
        }
    }

    public static final class Candidate implements Value {
        Report report = new Report();
        int neighbors;

        String json() {
            String place = "\"lat\":" + report.lat + ",\"lon\":" + report.lon;
            return "{\"id\":\"" + report.id + "\"," + place + ",\"neighbors\":" + neighbors + "}";
        }

        @Override
        public void write(DataOutputView out) throws IOException {
            report.write(out);
            out.writeInt(neighbors);
        }

        @Override
        public void read(DataInputView in) throws IOException {
            report.read(in);
            neighbors = in.readInt();
        }
    }
}
