import com.espertech.esper.common.client.EventSender;
import com.espertech.esper.common.client.configuration.Configuration;
import com.espertech.esper.compiler.client.CompilerArguments;
import com.espertech.esper.compiler.client.EPCompilerProvider;
import com.espertech.esper.compiler.client.util.EPCompiledIOUtil;
import com.espertech.esper.runtime.client.EPEventService;
import com.espertech.esper.runtime.client.EPRuntime;
import com.espertech.esper.runtime.client.EPRuntimeProvider;
import com.espertech.esper.runtime.client.EPStatement;
import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.ref.Reference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Esper's side of rules.py, and the twin of rules_driver.rs, which describes the arguments and the output. Here RULES
 * is a jar that `compile EPL JAR` has made, so that the compiler is no part of a measured process.
 */
public final class EsperDriver {
    private static final int BLOCK_EVENTS = 1024;

    private final EPEventService clock;
    private final EventSender sender;
    private long now;
    private long rows;
    private long checksum;

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("compile")) {
            String rules = Files.readString(Path.of(arguments[1]));
            var compiled = EPCompilerProvider.getCompiler().compile(rules, new CompilerArguments(configuration()));
            EPCompiledIOUtil.write(compiled, new File(arguments[2]));
            return;
        }
        EsperDriver driver = new EsperDriver(new File(arguments[1]));
        try (Events events = new Events(Path.of(arguments[2]))) {
            if (arguments[0].equals("speed")) {
                driver.speed(events, Integer.parseInt(arguments[3]));
            } else {
                driver.memory(events);
            }
        }
    }

    /** One thread and an external clock need no timer, no locks, and no latches that keep threads' results in order. */
    private static Configuration configuration() {
        Configuration configuration = new Configuration();
        configuration.getCompiler().getByteCode().setAllowSubscriber(true);
        configuration.getRuntime().getExecution().setDisableLocking(true);
        var threading = configuration.getRuntime().getThreading();
        threading.setInternalTimerEnabled(false);
        threading.setListenerDispatchPreserveOrder(false);
        threading.setInsertIntoDispatchPreserveOrder(false);
        threading.setNamedWindowConsumerDispatchPreserveOrder(false);
        return configuration;
    }

    private EsperDriver(File rules) throws Exception {
        EPRuntime runtime = EPRuntimeProvider.getDefaultRuntime(configuration());
        clock = runtime.getEventService();
        clock.advanceTime(now);
        var deployment = runtime.getDeploymentService().deploy(EPCompiledIOUtil.read(rules));
        for (EPStatement statement : deployment.getStatements()) {
            String name = statement.getName();
            if (name.startsWith("Out")) {
                statement.setSubscriber(new Subscriber(Integer.parseInt(name.substring("Out".length()))));
            }
        }
        sender = clock.getEventSender("Fix");
    }

    private void speed(Events events, int laps) throws IOException {
        List<Block> blocks = new ArrayList<>();
        for (Block block = events.next(); block.size > 0; block = events.next()) {
            blocks.add(block);
        }
        Block last = blocks.get(blocks.size() - 1);
        long span = last.times[last.size - 1] + 1 - blocks.get(0).times[0];
        for (int lap = 0; lap < laps; lap++) {
            long began = System.nanoTime();
            for (Block block : blocks) {
                feed(block, lap * span);
            }
            System.out.println((System.nanoTime() - began) + " " + rows + " " + Long.toUnsignedString(checksum));
        }
    }

    /** It also prints the bytes of heap that a full collection leaves. */
    private void memory(Events events) throws IOException {
        for (Block block = events.next(); block.size > 0; block = events.next()) {
            feed(block, 0);
        }
        List<String> status = Files.readAllLines(Path.of("/proc/self/status"));
        String peak = status.stream().filter(line -> line.startsWith("VmHWM:")).findFirst().orElseThrow();
        System.gc();
        long live = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
        Reference.reachabilityFence(this);
        System.out.println(Long.parseLong(peak.split("\\s+")[1]) * 1024 + " " + live);
    }

    private void feed(Block block, long shift) {
        for (int event = 0; event < block.size; event++) {
            if (block.times[event] + shift > now) {
                now = block.times[event] + shift;
                clock.advanceTime(now);
            }
            sender.sendEvent(new Object[] {block.ids[event], block.speeds[event], block.zones[event]});
        }
    }

    /** Esper's quickest way to deliver: it builds no event for a result. */
    public final class Subscriber {
        private final int rule;

        Subscriber(int rule) {
            this.rule = rule;
        }

        public void update(String id, Double value) {
            long bits = value == null ? -1 : Double.doubleToRawLongBits(value);
            rows++;
            checksum += mix(mix(mix(mix(rule) + now) + id.hashCode()) + bits);
        }
    }

    private static long mix(long x) {
        return (x ^ x >>> 32) * 0x9E3779B97F4A7C15L;
    }

    private static final class Block {
        final long[] times = new long[BLOCK_EVENTS];
        final String[] ids = new String[BLOCK_EVENTS];
        final double[] speeds = new double[BLOCK_EVENTS];
        final int[] zones = new int[BLOCK_EVENTS];
        int size;
    }

    private static final class Events implements AutoCloseable {
        private final BufferedReader lines;
        /** Each id is one object, so it is stored and hashed once, and compared by address. */
        private final Map<String, String> ids = new HashMap<>();

        Events(Path path) throws IOException {
            lines = Files.newBufferedReader(path);
            lines.readLine();
        }

        /** An empty one is the end. */
        Block next() throws IOException {
            Block block = new Block();
            for (String line; block.size < BLOCK_EVENTS && (line = lines.readLine()) != null; block.size++) {
                String[] cells = line.split(",");
                block.times[block.size] = Long.parseLong(cells[0]);
                block.ids[block.size] = ids.computeIfAbsent(cells[1], id -> id);
                block.speeds[block.size] = Double.parseDouble(cells[2]);
                block.zones[block.size] = Integer.parseInt(cells[3]);
            }
            return block;
        }

        @Override
        public void close() throws IOException {
            lines.close();
        }
    }
}
