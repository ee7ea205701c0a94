package cli

import (
	"github.com/spf13/cobra"

	"github.com/mbatch-engine/mbatch/internal/tool/broker"
)

func (a *app) brokerCommand() *cobra.Command {
	var listen string
	var topicFlags []string
	command := &cobra.Command{
		Use:     "broker",
		Short:   "Run the embedded Kafka broker, for trying things",
		Long:    "Runs a Kafka broker that any client can use. It keeps its records in memory, and has no authentication.",
		Example: "  mbatch broker --topic orders:4",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			var topics []broker.Topic
			for _, text := range topicFlags {
				topic, err := broker.ParseTopic(text)
				if err != nil {
					return err
				}
				topics = append(topics, topic)
			}
			signals := a.watchSignals(command.Context())
			defer signals.release()
			running, err := broker.Start(listen, topics...)
			if err != nil {
				return err
			}
			defer running.Close()
			a.log.Info("the broker is listening; Ctrl-C stops it and drops its records", "address", running.Addr())
			<-signals.asked.Done()
			return nil
		},
	}
	command.Flags().StringVar(&listen, "listen", "127.0.0.1:9092", "the `ADDR` to listen on")
	command.Flags().StringArrayVar(&topicFlags, "topic", nil, "a topic to start with, as `NAME:PARTITIONS`; may be repeated")
	return command
}
