import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.*;

/** Uses the broker at the given address as a Java program does, and prints what it sees. */
public class Client {
    public static void main(String[] args) throws Exception {
        Map<String, Object> settings = new HashMap<>(Map.of("bootstrap.servers", args[0]));
        try (Admin admin = Admin.create(settings)) {
            admin.createTopics(List.of(new NewTopic("java", 3, (short) 1))).all().get();
            System.out.println("partitions " + admin.describeTopics(List.of("java")).allTopicNames().get().get("java").partitions().size());
            System.out.println("brokers " + admin.describeCluster().nodes().get().size());

            settings.put("transactional.id", "writer");
            try (Producer<String, String> producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
                producer.initTransactions();
                producer.beginTransaction();
                producer.send(new ProducerRecord<>("java", "k", "aborted")).get();
                producer.abortTransaction();
                producer.beginTransaction();
                producer.send(new ProducerRecord<>("java", "k", "committed"));
                producer.commitTransaction();
            }

            settings.putAll(Map.of("group.id", "readers", "auto.offset.reset", "earliest", "isolation.level", "read_committed"));
            try (Consumer<String, String> consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
                consumer.subscribe(List.of("java"));
                ConsumerRecords<String, String> records = ConsumerRecords.empty();
                while (records.isEmpty()) {
                    records = consumer.poll(Duration.ofSeconds(1));
                }
                records.forEach(record -> System.out.println("read " + record.value()));
                consumer.commitSync();
            }
            System.out.println("groups " + admin.describeConsumerGroups(List.of("readers")).all().get().keySet());

            admin.listTopics().names().get();
            admin.listConsumerGroupOffsets("readers").partitionsToOffsetAndMetadata().get();
            admin.listOffsets(Map.of(new TopicPartition("java", 0), OffsetSpec.latest())).all().get();
            admin.describeConfigs(List.of(new ConfigResource(ConfigResource.Type.TOPIC, "java"))).all().get();
            admin.createPartitions(Map.of("java", NewPartitions.increaseTo(4))).all().get();
            admin.deleteTopics(List.of("java")).all().get();
        }
    }
}
