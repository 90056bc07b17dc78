package main

import (
	"fmt"
	"os/exec"
	"runtime"

	"github.com/spf13/cobra"
)

func uiCommand() *cobra.Command {
	var finder bridgeFinder
	var onlyPrint bool
	command := &cobra.Command{
		Use:     "ui",
		Short:   "Open the dashboard of a running bridge, signed in",
		Long:    "Print the link that signs you in to a running bridge's dashboard, and open it. The link holds an operator's token.",
		Example: "  bridge ui\n  bridge ui --no-open\n  BRIDGE_TOKEN=$ADMIN_TOKEN bridge ui --url https://bridge.example.com",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			client, err := finder.find()
			if err != nil {
				return err
			}
			if err := client.Check(command.Context()); err != nil {
				return err
			}
			fmt.Fprintln(command.OutOrStdout(), client.Link())
			if !onlyPrint && openInBrowser(client.Link()) != nil {
				fmt.Fprintln(command.ErrOrStderr(), "No browser could be started; open that link yourself.")
			}
			return nil
		},
	}
	finder.addFlags(command.Flags())
	finder.addPlaceFlags(command.Flags())
	command.Flags().BoolVar(&onlyPrint, "no-open", false, "Only print the link.")
	return command
}

// openInBrowser does not wait, since some openers last as long as the browser.
func openInBrowser(link string) error {
	opener := exec.Command("xdg-open", link)
	switch runtime.GOOS {
	case "darwin":
		opener = exec.Command("open", link)
	case "windows":
		opener = exec.Command("rundll32", "url.dll,FileProtocolHandler", link)
	}
	if err := opener.Start(); err != nil {
		return err
	}
	return opener.Process.Release()
}
