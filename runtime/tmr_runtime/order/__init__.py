"""What happens before what. ``graph.py`` gives the answers, and the other files are its parts."""
