package main

import (
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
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

// openInBrowser goes by way of a page that only this user can read, since any
// user can read a command line. It does not wait: some openers last as long as
// the browser.
func openInBrowser(link string) error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	page := filepath.Join(cache, "bridge", "open-dashboard.html")
	if err := os.MkdirAll(filepath.Dir(page), 0o700); err != nil {
		return err
	}
	redirect := `<!doctype html><meta http-equiv="refresh" content="0;url=` + html.EscapeString(link) + `">`
	if err := os.WriteFile(page, []byte(redirect), 0o600); err != nil {
		return err
	}
	opener := exec.Command("xdg-open", page)
	switch runtime.GOOS {
	case "darwin":
		opener = exec.Command("open", page)
	case "windows":
		opener = exec.Command("rundll32", "url.dll,FileProtocolHandler", page)
	}
	if err := opener.Start(); err != nil {
		return err
	}
	return opener.Process.Release()
}
