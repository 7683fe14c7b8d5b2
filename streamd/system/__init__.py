"""What any daemon needs: child processes, files, secrets, ports, logs and systemd. Nothing here knows of video."""
